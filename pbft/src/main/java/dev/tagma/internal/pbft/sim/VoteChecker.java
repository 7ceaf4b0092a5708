package dev.tagma.internal.pbft.sim;

import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.pbft.BatchRange;
import dev.tagma.internal.pbft.Message;
import dev.tagma.internal.pbft.Message.Commit;
import dev.tagma.internal.pbft.Message.Decided;
import dev.tagma.internal.pbft.Message.NewView;
import dev.tagma.internal.pbft.Message.ViewChange;
import dev.tagma.internal.pbft.Message.ViewChangeBody;
import dev.tagma.internal.pbft.Message.Vote;
import dev.tagma.internal.pbft.PqEntry;
import dev.tagma.internal.pbft.PqEntry.BatchInView;
import dev.tagma.internal.sim.engine.ViolationError;
import dev.tagma.internal.sim.protocol.ProtocolKit;
import dev.tagma.internal.sim.protocol.RareEvent;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Supplier;

/**
 * Checks, in the simulator, that correct PBFT replicas stand by their votes, even across restarts.
 * A correct replica must not vote for two batches in one slot and view, vote in a view that it has
 * left, or omit a vote or a prepared batch from its VIEW-CHANGE. All correct replicas must decide
 * the same batch for a slot.
 */
final class VoteChecker implements ProtocolKit.Watcher {
  private record BatchInSlot(long slot, Digest batch) {}

  /** What one correct replica has been seen to send and receive. */
  private static final class Observations {
    /** The highest view in which the replica has voted, or for which it has sent a VIEW-CHANGE. */
    long enteredView;
    /** The batch that the replica voted for, by slot and then by view. */
    final NavigableMap<Long, Map<Long, Digest>> votesBySlot = new TreeMap<>();

    /**
     * The replica's COMMITs that it can have sent only because the batch had prepared there, by
     * slot. Its later VIEW-CHANGEs must account for each of them in P.
     */
    final NavigableMap<Long, Set<BatchInView>> preparedBySlot = new TreeMap<>();

    /** How many COMMITs the replica has received for each batch in a slot, by view. */
    final Map<BatchInSlot, Map<Long, Integer>> commitsReceivedByView = new HashMap<>();

    final Set<BatchInSlot> decisionsReceived = new HashSet<>();
  }

  private final ClusterConfig cluster;
  private final Map<ReplicaId, Observations> observationsByReplica = new HashMap<>();
  /** The batch that correct replicas have named in their DECIDEDs, by slot. */
  private final Map<Long, Digest> decided = new HashMap<>();

  VoteChecker(ClusterConfig cluster) {
    this.cluster = cluster;
  }

  @Override
  public void sent(ReplicaId sender, Decoder in) {
    Message message = Message.read(in);
    if (message instanceof Vote vote) {
      onVotes(sender, vote.view(), vote.batches());
      onCommits(sender, vote.view(), vote.commits());
    } else if (message instanceof Commit commit) {
      onCommits(sender, commit.view(), commit.batches());
    } else if (message instanceof Decided statement) {
      statement
          .batches()
          .forEach((batch, slot) -> ViolationError.checkAgreed(decided, slot, batch, "decisions"));
    } else if (message instanceof ViewChange change) {
      onViewChange(sender, change.body());
    } else if (message instanceof NewView newView) {
      newView.viewChanges().stream()
          .filter(each -> each.signature().signer().equals(sender))
          .forEach(own -> onViewChange(sender, own.body()));
    }
  }

  @Override
  public void delivered(ReplicaId receiver, Decoder in) {
    Message message = Message.read(in);
    Observations observations = observations(receiver);
    if (message instanceof Vote vote) {
      countReceivedCommits(observations, vote.view(), vote.commits());
    } else if (message instanceof Commit commit) {
      countReceivedCommits(observations, commit.view(), commit.batches());
    } else if (message instanceof Decided statement) {
      statement
          .batches()
          .forEach(
              (batch, slot) -> observations.decisionsReceived.add(new BatchInSlot(slot, batch)));
    }
  }

  @Override
  public Set<RareEvent> events() {
    return Set.of();
  }

  private void onVotes(ReplicaId sender, long view, BatchRange range) {
    Observations observations = checkStillInView(view, sender);
    range.forEach((batch, slot) -> check(
        observations
            .votesBySlot
            .computeIfAbsent(slot, unused -> new TreeMap<>())
            .computeIfAbsent(view, unused -> batch)
            .equals(batch),
        () -> sender + " voted twice for slot " + slot + " in view " + view));
  }

  private void onCommits(ReplicaId sender, long view, BatchRange range) {
    Observations observations = checkStillInView(view, sender);
    range.forEach((batch, slot) -> {
      if (!mayKnowCommitted(observations, view, new BatchInSlot(slot, batch))) {
        observations
            .preparedBySlot
            .computeIfAbsent(slot, unused -> new LinkedHashSet<>())
            .add(new BatchInView(view, batch));
      }
    });
  }

  /**
   * Returns whether a replica may have known that a batch had committed when it sent a COMMIT in
   * {@code view}. In that case the batch need not have prepared there. The replica's own COMMIT
   * counts towards the quorum of an earlier view, but not of {@code view}, where it is the message
   * being judged.
   */
  private boolean mayKnowCommitted(Observations observations, long view, BatchInSlot batchInSlot) {
    return observations.decisionsReceived.contains(batchInSlot)
        || observations
            .commitsReceivedByView
            .getOrDefault(batchInSlot, Map.of())
            .entrySet()
            .stream()
            .anyMatch(received ->
                received.getValue() + (received.getKey() < view ? 1 : 0) >= cluster.quorum());
  }

  /**
   * Checks that a VIEW-CHANGE's Q and P account for the votes and COMMITs that its sender sent in
   * earlier views, for every slot above its checkpoint.
   */
  private void onViewChange(ReplicaId sender, ViewChangeBody body) {
    Observations observations = observations(sender);
    observations.enteredView = Math.max(observations.enteredView, body.view());
    Map<Long, PqEntry> entries = new HashMap<>();
    body.slots().forEach(entry -> entries.put(entry.slot(), entry));
    long checkpointSlot = body.checkpointSlot(cluster);
    observations
        .votesBySlot
        .tailMap(checkpointSlot, false)
        .forEach((slot, votes) -> votes.forEach((view, batch) -> check(
            view >= body.view()
                || (entries.containsKey(slot)
                    && entries.get(slot).satisfiesA2(new BatchInView(view, batch))),
            () -> sender + "'s VIEW-CHANGE hides its vote for slot " + slot + " in view " + view)));
    observations
        .preparedBySlot
        .tailMap(checkpointSlot, false)
        .forEach((slot, commits) -> commits.forEach(sent -> check(
            sent.view() >= body.view()
                || Optional.ofNullable(entries.get(slot))
                    .flatMap(PqEntry::prepared)
                    .filter(last -> last.view() > sent.view() || last.equals(sent))
                    .isPresent(),
            () -> sender + "'s VIEW-CHANGE hides that slot " + slot + " prepared in view "
                + sent.view())));
  }

  /**
   * Checks that the sender of a vote or COMMIT has not left that message's view, and returns the
   * sender's observations.
   */
  private Observations checkStillInView(long view, ReplicaId sender) {
    Observations observations = observations(sender);
    check(
        view >= observations.enteredView,
        () -> sender + " voted in view " + view + ", which it had left");
    observations.enteredView = view;
    return observations;
  }

  private static void countReceivedCommits(
      Observations observations, long view, BatchRange commits) {
    commits.forEach((batch, slot) -> observations
        .commitsReceivedByView
        .computeIfAbsent(new BatchInSlot(slot, batch), unused -> new TreeMap<>())
        .merge(view, 1, Integer::sum));
  }

  private Observations observations(ReplicaId replica) {
    return observationsByReplica.computeIfAbsent(replica, unused -> new Observations());
  }

  private static void check(boolean holds, Supplier<String> failureMessage) {
    ViolationError.check(holds, ViolationError.Property.AGREE, failureMessage);
  }
}
