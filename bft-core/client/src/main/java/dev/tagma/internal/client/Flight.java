package dev.tagma.internal.client;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.message.Firmness;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.message.ToReplica;
import java.util.List;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** An envelope that was sent, with its calls and the replies so far. */
final class Flight {
  /** From this size on, the client sends an envelope to every replica, which spares the primary. */
  private static final int SHARED_BYTES = 8 << 10;

  /** An outcome that is certain. Without results, it says that the session is not open. */
  record Agreed(Position position, Bytes results) {}

  private final Cluster cluster;
  private final Envelope envelope;
  private final List<Call> calls;
  private final long sentAt;
  private final long patience;
  private final Ballot ballot;

  /** What f+1 executors say, and so a correct one. It may still be rolled back. */
  private Ballot.@Nullable Claim likely;

  private long likelySince;

  /** The slot that the witnesses were last asked about. */
  private OptionalLong asked = OptionalLong.empty();

  private @Nullable Agreed agreed;

  Flight(Cluster cluster, Envelope envelope, List<Call> calls, long sentAt, long patience) {
    this.cluster = cluster;
    this.patience = patience;
    this.envelope = envelope;
    this.calls = calls;
    this.sentAt = sentAt;
    ballot = new Ballot(cluster);
  }

  long first() {
    return envelope.header().first();
  }

  List<Call> calls() {
    return calls;
  }

  int bytes() {
    return envelope.size();
  }

  ToReplica firstMessage() {
    return envelope.size() >= SHARED_BYTES
        ? new ToReplica.Share(envelope)
        : new ToReplica.Submit(false, envelope);
  }

  ToReplica retryMessage() {
    return new ToReplica.Submit(true, envelope);
  }

  void reportRoundTrip(RetryTimer timer, long now) {
    timer.observe(now - sentAt, patience);
  }

  Set<ReplicaId> answered() {
    return ballot.answered();
  }

  /** Counts a reply in place of its sender's last. */
  void count(ReplicaId sender, ToClient.Reply reply, long now) {
    // A witness speaks of every slot that holds the envelope, also where it was only a copy.
    if (cluster.isWitness(sender)
        && asked.orElse(reply.position().slot()) != reply.position().slot()) {
      return;
    }
    ballot.add(sender, reply.position(), reply.firmness(), reply.results());
    if (ballot.answered().size() <= cluster.f()) {
      return;
    }
    Ballot.Claim before = likely;
    likely = ballot
        .find(claim -> ballot.onSlot(claim, Firmness.SPECULATIVE).size() > cluster.f())
        .orElse(before);
    if (likely != null
        && (before == null || before.position().slot() != likely.position().slot())) {
      likelySince = now;
      asked = OptionalLong.empty();
    }
    if (agreed == null) {
      agreed = ballot
          .find(this::completes)
          .flatMap(
              claim -> ballot.results(claim).map(results -> new Agreed(claim.position(), results)))
          .orElse(null);
    }
  }

  @Nullable
  Agreed agreed() {
    return agreed;
  }

  /** Returns whether it needed no slow path, or would have needed none had the client waited. */
  boolean hasFastQuorum() {
    return agreed != null
        && (!cluster.protocol().speculates() || ballot.find(this::isFast).isPresent());
  }

  long sentAt() {
    return sentAt;
  }

  /** Returns for how long it has had f+1 equal replies. */
  long lag(long now) {
    return likely == null ? 0 : now - likelySince;
  }

  boolean hasAsked() {
    return asked.isPresent();
  }

  /**
   * Returns the replicas whose hash of the results is all that has come, if the results are
   * missing.
   */
  List<ReplicaId> withheldBy() {
    return likely == null || ballot.results(likely).isPresent()
        ? List.of()
        : ballot.onSlot(likely, Firmness.SPECULATIVE);
  }

  /** Returns the question that starts the slow path, once there is a slot to ask about. */
  Optional<ToReplica.Ask> ask(boolean whole) {
    if (likely == null) {
      return Optional.empty();
    }
    asked = OptionalLong.of(likely.position().slot());
    return Optional.of(
        new ToReplica.Ask(envelope.header().session(), first(), asked.getAsLong(), whole));
  }

  private boolean completes(Ballot.Claim claim) {
    return isFast(claim)
        || ballot.onPosition(claim, Firmness.CERTIFIED) >= cluster.quorum()
        || (claim.firmness() == Firmness.FINAL
            && ballot.onSlot(claim, Firmness.FINAL).size() > cluster.f());
  }

  private boolean isFast(Ballot.Claim claim) {
    return ballot.onPosition(claim, Firmness.SPECULATIVE)
        >= cluster.protocol().fastQuorum(cluster.f());
  }
}
