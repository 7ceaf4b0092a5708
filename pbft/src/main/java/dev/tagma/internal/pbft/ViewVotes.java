package dev.tagma.internal.pbft;

import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.pbft.Message.Commit;
import dev.tagma.internal.pbft.Message.Decided;
import dev.tagma.internal.pbft.Message.Vote;
import dev.tagma.internal.protocol.SignedCheckpoints;
import java.util.Optional;

/**
 * The PRE-PREPAREs, PREPAREs, COMMITs and DECIDEDs of one view, this replica's own included,
 * counted by slot. Counting starts when the replica enters the view, so votes that arrive before it
 * has installed the view's base are not lost.
 */
final class ViewVotes {
  private final ClusterConfig cluster;
  private final long view;
  private final SignedCheckpoints<?> checkpoints;
  /** The primary's PRE-PREPAREs and the backups' PREPAREs, which count alike. */
  private final VoteTally votes = new VoteTally();

  private final VoteTally commits = new VoteTally();
  /** The DECIDED messages. */
  private final VoteTally decisions = new VoteTally();

  ViewVotes(ClusterConfig cluster, long view, SignedCheckpoints<?> checkpoints) {
    this.cluster = cluster;
    this.view = view;
    this.checkpoints = checkpoints;
  }

  long view() {
    return view;
  }

  /**
   * Counts a message if it is a PRE-PREPARE, PREPARE, COMMIT or DECIDED of this view. Slots outside
   * the window are left out.
   *
   * @return whether the message is a COMMIT of this view that was sent on its own, and not
   *     piggybacked on a vote
   */
  boolean add(ReplicaId sender, Message message) {
    if (message instanceof Vote vote && vote.view() == view) {
      add(votes, sender, vote.batches());
      add(commits, sender, vote.commits());
    } else if (message instanceof Commit commit && commit.view() == view) {
      add(commits, sender, commit.batches());
      return true;
    } else if (message instanceof Decided decided && decided.view() == view) {
      // Only a DECIDED of this view counts. A batch that committed in a later view could be missing
      // from the base of a view that this replica has yet to install.
      add(decisions, sender, decided.batches());
    }
    return false;
  }

  /** Returns the batch that the primary has pre-prepared for a slot. */
  Optional<Digest> primaryVote(long slot) {
    return votes.voteOf(cluster.primary(view), slot);
  }

  /**
   * Returns a batch that at least one correct replica has accepted for a slot: the decided batch,
   * or else a batch with f+1 votes.
   */
  Optional<Digest> acceptedBatch(long slot) {
    return decidedBatch(slot).or(() -> votes.batchWithAtLeast(cluster.f() + 1, slot));
  }

  /**
   * Returns whether n-f replicas have voted for a batch in a slot. Those votes are the prepared
   * certificate of the PBFT paper, section 4.3.
   */
  boolean isPrepared(long slot, Digest batch) {
    return votes.count(slot, batch) >= cluster.quorum();
  }

  /**
   * Returns the batch that is known to have committed in a slot, from n-f equal COMMITs or from f+1
   * equal DECIDEDs.
   */
  Optional<Digest> decidedBatch(long slot) {
    return commits
        .batchWithAtLeast(cluster.quorum(), slot)
        .or(() -> decisions.batchWithAtLeast(cluster.f() + 1, slot));
  }

  void dropUpTo(long slot) {
    votes.dropUpTo(slot);
    commits.dropUpTo(slot);
    decisions.dropUpTo(slot);
  }

  private void add(VoteTally tally, ReplicaId sender, BatchRange range) {
    tally.add(sender, range, checkpoints.stableSlot(), checkpoints.windowEnd());
  }
}
