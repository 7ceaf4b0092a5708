package dev.tagma.internal.pbft.sim;

import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.pbft.Message;
import dev.tagma.internal.pbft.Message.Checkpoint;
import dev.tagma.internal.pbft.Message.Commit;
import dev.tagma.internal.pbft.Message.Decided;
import dev.tagma.internal.pbft.Message.NewView;
import dev.tagma.internal.pbft.Message.PrePrepare;
import dev.tagma.internal.pbft.Message.Prepare;
import dev.tagma.internal.pbft.Message.Progress;
import dev.tagma.internal.pbft.Message.Stable;
import dev.tagma.internal.pbft.Message.ViewChange;
import dev.tagma.internal.pbft.Message.Vote;
import dev.tagma.internal.pbft.Run;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.protocol.Proof;
import dev.tagma.internal.sim.ForgingTwin;
import dev.tagma.internal.sim.ProtocolKit;
import dev.tagma.internal.sim.Recollection;
import dev.tagma.internal.sim.Scheduler;
import java.util.List;

/**
 * A faulty PBFT replica's lies. It gives some replicas other batches for a slot, tells each that
 * its own votes have prepared and are decided, and keeps messages to itself. Its part in view
 * changes is left to a {@link ViewForger}.
 */
final class Forger implements ForgingTwin.Lies<Message> {
  private final ProtocolKit.Loot loot;
  private final Scheduler scheduler;
  private final Recollection<Digest> batches = new Recollection<>();
  private final ViewForger views;

  /** Each of these is 0 in some runs, since one kind of lie can leave no room for the others. */
  private final double equivocating;

  private final double lying;
  private final double withholding;

  /** A primary that keeps its COMMITs to itself leaves slots that have prepared only at some. */
  private final double stalling;

  Forger(ProtocolKit.Loot loot) {
    this.loot = loot;
    scheduler = loot.scheduler();
    equivocating = scheduler.pick(List.of(0.0, 0.02, 0.2));
    lying = scheduler.pick(List.of(0.0, 0.1, 0.5));
    withholding = scheduler.pick(List.of(0.0, 0.0, 0.3, 0.7));
    stalling = scheduler.pick(List.of(0.0, 0.0, 0.9));
    views = new ViewForger(loot, this::anyBatch, lying);
  }

  @Override
  public List<Message> answer(Message heard) {
    remember(heard);
    if (!scheduler.chance(0.5)) {
      return List.of();
    }
    if (heard instanceof Vote vote) {
      return List.of(
          new Prepare(vote.view(), vote.batches(), commits(vote.batches())),
          new Decided(vote.view(), commits(vote.batches())));
    }
    if (heard instanceof Commit || heard instanceof Decided) {
      return List.of(heard);
    }
    if (heard instanceof Checkpoint checkpoint) {
      return List.of(Checkpoint.sign(loot.keyring(), loot.id(), checkpoint.claim()));
    }
    if (heard instanceof ViewChange change) {
      return views.newView(change.shown().view());
    }
    return heard instanceof Progress progress && scheduler.chance(lying)
        ? mislead(progress)
        : List.of();
  }

  @Override
  public List<Message> forge(Message honest) {
    remember(honest);
    if (scheduler.chance(withholding) && !(honest instanceof Progress)) {
      return List.of();
    }
    if (honest instanceof Vote vote) {
      Run voted = scheduler.chance(equivocating) ? alter(vote.batches()) : vote.batches();
      return List.of(new PrePrepare(
          vote.view(), voted, commits(scheduler.chance(lying) ? voted : vote.commits())));
    }
    if (honest instanceof ViewChange change) {
      return List.of(views.viewChange(change.shown().view()));
    }
    if (honest instanceof NewView newView && newView.signature().signer().equals(loot.id())) {
      return views.newView(newView.view());
    }
    if ((honest instanceof Commit || honest instanceof Decided) && scheduler.chance(stalling)) {
      return List.of();
    }
    return List.of(scheduler.chance(lying) ? distort(honest) : honest);
  }

  /** Offers a replica a batch for its next slot in every way, or a view that is long over. */
  private List<Message> mislead(Progress theirs) {
    if (scheduler.chance(0.5)) {
      return views.oldNewView(theirs.view());
    }
    Run next = new Run(theirs.committed(), List.of(anyBatch()));
    return List.of(new PrePrepare(theirs.view(), next, next), new Decided(theirs.view(), next));
  }

  private Message distort(Message honest) {
    if (honest instanceof Commit commit) {
      return new Commit(scheduler.shift(commit.view()), alter(commit.batches()));
    }
    if (honest instanceof Decided decided) {
      return new Decided(decided.view(), alter(decided.batches()));
    }
    if (honest instanceof Checkpoint checkpoint) {
      return Checkpoint.sign(
          loot.keyring(), loot.id(), ForgingTwin.withFalseRoot(checkpoint.claim()));
    }
    if (honest instanceof Stable stable) {
      return new Stable(new Proof(
          ForgingTwin.withFalseRoot(stable.proof().claim()), stable.proof().signatures()));
    }
    return honest instanceof Progress progress
        ? new Progress(
            scheduler.shift(progress.view()),
            scheduler.chance(0.5),
            scheduler.pick(List.of(0L, 1L << 60)),
            0)
        : honest;
  }

  private Run commits(Run run) {
    return scheduler.chance(stalling) ? Run.NONE : run;
  }

  /** Moves a run to other slots, or replaces some of its batches. */
  private Run alter(Run real) {
    return scheduler.chance(0.2)
        ? new Run(scheduler.chance(0.1) ? 1L << 60 : scheduler.shift(real.start()), real.batches())
        : Run.of(
            real.start(),
            real.end(),
            slot -> slot == real.end() || scheduler.chance(0.2) ? anyBatch() : real.batchAt(slot));
  }

  /** Returns a batch of some slot, the null batch, or one that nobody has. */
  private Digest anyBatch() {
    return batches.pickOr(
        scheduler.pick(List.of(Batch.NULL.digest(), loot.keyring().cluster().digest())),
        0.3,
        scheduler);
  }

  private void remember(Message message) {
    if (message instanceof Vote vote) {
      vote.batches().batches().forEach(batches::add);
    }
    views.remember(message);
  }
}
