package dev.tagma.internal.client;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.message.CommitLevel;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.message.ToReplica;
import java.util.List;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * An envelope that has been sent, with its calls and the replies received so far. It decides when
 * the replies are enough to complete the calls.
 */
final class InFlightEnvelope {
  /**
   * An envelope of at least this size is sent to every replica, so that the primary need not
   * forward it to the backups.
   */
  private static final int MIN_BROADCAST_BYTES = 8 << 10;

  /**
   * The envelope's outcome, once enough replies match that it cannot be undone. Empty
   * {@code results} mean that the session is not open at the replicas.
   */
  record AgreedOutcome(Position position, Bytes results) {}

  private final ClusterConfig cluster;
  private final Envelope envelope;
  private final List<Call> calls;
  private final long sentAt;
  /**
   * The value of {@link RetryTimer#lateAfterMillis} when the envelope was sent. It caps the round
   * trip that is reported for this envelope, so that an outage cannot inflate the timer's estimate.
   */
  private final long lateAfterMillis;

  private final ReplyQuorum replies;

  /**
   * A reply whose slot and results f+1 executors have reported, so that at least one correct
   * executor has. Its slot may still be rolled back. Null until there is such a reply.
   */
  private ReplyQuorum.@Nullable ReplySummary candidate;

  /** When f+1 executors first agreed on the slot of {@link #candidate}. */
  private long candidateSince;

  /**
   * The slot for which the client last asked the replicas to reply again, or empty if it has not
   * asked. It is cleared when f+1 executors agree on another slot, as they may after a view change.
   */
  private OptionalLong askedSlot = OptionalLong.empty();

  private @Nullable AgreedOutcome agreed;

  private boolean awaitsCollected;

  InFlightEnvelope(
      ClusterConfig cluster,
      Envelope envelope,
      List<Call> calls,
      long sentAt,
      long lateAfterMillis) {
    this.cluster = cluster;
    this.lateAfterMillis = lateAfterMillis;
    this.envelope = envelope;
    this.calls = calls;
    this.sentAt = sentAt;
    replies = new ReplyQuorum(cluster);
    awaitsCollected = envelope.header().mayCollect();
  }

  /**
   * Returns the number of the envelope's first operation, which identifies the envelope within its
   * session.
   */
  long firstOperation() {
    return envelope.header().first();
  }

  /**
   * Returns whether a reply is to this envelope. The session must match too, because a session that
   * replaces an evicted one uses the same operation numbers again.
   */
  boolean isAnsweredBy(ToClient.Reply reply) {
    return reply.first() == firstOperation()
        && reply.session().equals(envelope.header().session());
  }

  List<Call> calls() {
    return calls;
  }

  int bytes() {
    return envelope.size();
  }

  ToReplica firstMessage() {
    return envelope.size() >= MIN_BROADCAST_BYTES
        ? new ToReplica.SubmitToAll(envelope)
        : new ToReplica.Submit(false, envelope);
  }

  ToReplica retryMessage() {
    return new ToReplica.Submit(true, envelope);
  }

  void reportRoundTrip(RetryTimer timer, long now) {
    timer.recordRoundTrip(now - sentAt, lateAfterMillis);
  }

  Set<ReplicaId> answered() {
    return replies.answered();
  }

  /**
   * Records a reply, which replaces any earlier reply of its sender, and checks whether the outcome
   * is now certain.
   */
  void addReply(ReplicaId sender, ToClient.Reply reply, long now) {
    // A witness cannot tell in which slot an envelope ran, so it replies for every slot that
    // contains the envelope, including duplicates. Once the client has asked about one slot, a
    // reply for another slot must not replace the reply that it needs.
    if (cluster.isWitness(sender)
        && askedSlot.orElse(reply.position().slot()) != reply.position().slot()) {
      return;
    }
    replies.add(sender, reply.position(), reply.commitLevel(), reply.results());
    if (replies.answered().size() <= cluster.f()) {
      return;
    }
    ReplyQuorum.ReplySummary previous = candidate;
    candidate = replies
        .find(summary ->
            replies.executorsMatchingSlot(summary, CommitLevel.SPECULATIVE).size() > cluster.f())
        .orElse(previous);
    if (candidate != null
        && (previous == null
            || previous.position().slot() != candidate.position().slot())) {
      candidateSince = now;
      askedSlot = OptionalLong.empty();
    }
    if (agreed == null) {
      agreed = replies
          .find(this::isProven)
          .flatMap(summary -> replies
              .wholeResultsOf(summary)
              .map(results -> new AgreedOutcome(summary.position(), results)))
          .orElse(null);
    }
  }

  /** Returns whether a collected reply would still be taken. */
  boolean awaitsCollected() {
    return awaitsCollected;
  }

  void stopAwaitingCollected() {
    awaitsCollected = false;
  }

  /** Returns whether enough replies match, even if only the hash of their results has come. */
  boolean hasQuorum() {
    return agreed != null || replies.find(this::isProven).isPresent();
  }

  /** Returns the envelope's outcome, or null while the replies do not prove one. */
  @Nullable
  AgreedOutcome agreed() {
    return agreed;
  }

  /**
   * Returns whether the envelope has completed with a fast quorum, counting replies that arrived
   * after it completed on the slow path. Under PBFT and MinBFT, whose replicas exchange votes
   * without being asked, every completed envelope qualifies.
   */
  boolean hasFastQuorum() {
    return agreed != null
        && (!cluster.protocol().speculates()
            || replies.find(this::hasFastQuorumFor).isPresent());
  }

  long sentAt() {
    return sentAt;
  }

  /** Returns how long ago f+1 executors first sent matching replies, or 0 if they have not yet. */
  long millisSinceCandidate(long now) {
    return candidate == null ? 0 : now - candidateSince;
  }

  boolean hasAskedAgain() {
    return askedSlot.isPresent();
  }

  /**
   * If f+1 executors agree on the hash of the results but no replica has sent the results whole,
   * returns those executors. Otherwise returns an empty list.
   */
  List<ReplicaId> hashOnlyRepliers() {
    return candidate == null || replies.wholeResultsOf(candidate).isPresent()
        ? List.of()
        : replies.executorsMatchingSlot(candidate, CommitLevel.SPECULATIVE);
  }

  /**
   * Returns the message that asks a replica to reply again and to start the slow path, and records
   * the slot that it names. There is no such message until f+1 executors agree on a slot.
   *
   * @param whole whether the replica should send large results whole, instead of their hash
   */
  Optional<ToReplica.AskReply> askAgain(boolean whole) {
    if (candidate == null) {
      return Optional.empty();
    }
    askedSlot = OptionalLong.of(candidate.position().slot());
    return Optional.of(new ToReplica.AskReply(
        envelope.header().session(), firstOperation(), askedSlot.getAsLong(), whole));
  }

  /**
   * Returns whether enough replies match {@code summary} to complete the envelope's calls. Any one
   * of these is enough:
   *
   * <ul>
   *   <li>A fast quorum of replies with the same position and results (Zyzzyva dissertation,
   *       section 4.3.2, step 4a; for PBFT, tentative execution in section 6.1 of the PBFT paper).
   *   <li>n-f such replies at the level of a local commit or higher (Zyzzyva dissertation, section
   *       4.3.2, step 4b.2).
   *   <li>f+1 final replies of executors with the same slot and results (PBFT paper, section 4.2).
   * </ul>
   */
  private boolean isProven(ReplyQuorum.ReplySummary summary) {
    return hasFastQuorumFor(summary)
        || replies.countMatchingPosition(summary, CommitLevel.LOCAL_COMMIT) >= cluster.quorum()
        || (summary.commitLevel() == CommitLevel.FINAL
            && replies.executorsMatchingSlot(summary, CommitLevel.FINAL).size() > cluster.f());
  }

  private boolean hasFastQuorumFor(ReplyQuorum.ReplySummary summary) {
    return replies.countMatchingPosition(summary, CommitLevel.SPECULATIVE)
        >= cluster.protocol().fastQuorum(cluster.f());
  }
}
