package dev.tagma.internal.pbft;

import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.pbft.Message.Commit;
import dev.tagma.internal.pbft.Message.Decided;
import dev.tagma.internal.pbft.Message.Vote;
import dev.tagma.internal.protocol.SignedCheckpoints;
import java.util.Optional;

/** What has been said in one view. It is collected from when the view is entered. */
final class Ballots {
  private final Cluster cluster;
  private final long view;
  private final SignedCheckpoints<?> checkpoints;
  private final Tally votes = new Tally();
  private final Tally commits = new Tally();
  private final Tally decisions = new Tally();

  Ballots(Cluster cluster, long view, SignedCheckpoints<?> checkpoints) {
    this.cluster = cluster;
    this.view = view;
    this.checkpoints = checkpoints;
  }

  long view() {
    return view;
  }

  /** Takes a message, and returns whether it is a COMMIT of this view that came by itself. */
  boolean add(ReplicaId sender, Message message) {
    if (message instanceof Vote vote && vote.view() == view) {
      add(votes, sender, vote.batches());
      add(commits, sender, vote.commits());
    } else if (message instanceof Commit commit && commit.view() == view) {
      add(commits, sender, commit.batches());
      return true;
    } else if (message instanceof Decided decided && decided.view() == view) {
      // One of a later view could be missing from a base that this replica has yet to install.
      add(decisions, sender, decided.batches());
    }
    return false;
  }

  Optional<Digest> proposed(long slot) {
    return votes.of(cluster.primary(view), slot);
  }

  /** Returns a batch that a correct replica has accepted for a slot. */
  Optional<Digest> accepted(long slot) {
    return decided(slot).or(() -> votes.namedBy(cluster.f() + 1, slot));
  }

  boolean isPrepared(long slot, Digest batch) {
    return votes.count(slot, batch) >= cluster.quorum();
  }

  Optional<Digest> decided(long slot) {
    return commits
        .namedBy(cluster.quorum(), slot)
        .or(() -> decisions.namedBy(cluster.f() + 1, slot));
  }

  void dropUpTo(long slot) {
    votes.dropUpTo(slot);
    commits.dropUpTo(slot);
    decisions.dropUpTo(slot);
  }

  private void add(Tally tally, ReplicaId sender, Run run) {
    tally.add(sender, run, checkpoints.stableSlot(), checkpoints.windowEnd());
  }
}
