package dev.tagma.internal.pbft.sim;

import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.pbft.BatchRange;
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
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.protocol.CheckpointCertificate;
import dev.tagma.internal.sim.RecentlySeen;
import dev.tagma.internal.sim.engine.Scheduler;
import dev.tagma.internal.sim.protocol.ForgingProtocol;
import dev.tagma.internal.sim.protocol.ProtocolKit;
import java.util.List;

/**
 * Forges the messages of a Byzantine PBFT replica in the simulator. It gives some replicas
 * different batches for a slot, tells each replica that the batches which that replica voted for
 * have prepared and are decided, and withholds messages. A {@link ViewChangeForger} forges its
 * VIEW-CHANGEs and NEW-VIEWs.
 */
final class MessageForger implements ForgingProtocol.ForgingStrategy<Message> {
  private final ProtocolKit.StolenCredentials credentials;
  private final Scheduler scheduler;
  /** The digests of the batches in recent votes, from which forged votes are made. */
  private final RecentlySeen<Digest> batches = new RecentlySeen<>();

  private final ViewChangeForger viewChangeForger;

  /**
   * The probability of altering a vote for one receiver. Each of the four probabilities here is 0
   * in some runs, because one kind of misbehaviour can leave no opportunity for the other kinds.
   */
  private final double equivocationRate;

  /** The probability of sending false content in a message. */
  private final double lieRate;
  /** The probability of dropping a message other than a progress report. */
  private final double withholdingRate;

  /**
   * The probability of withholding COMMITs and DECIDEDs. A primary that withholds them leaves slots
   * that have prepared at only some replicas, which the next view change must handle.
   */
  private final double stallRate;

  MessageForger(ProtocolKit.StolenCredentials credentials) {
    this.credentials = credentials;
    scheduler = credentials.scheduler();
    equivocationRate = scheduler.pick(List.of(0.0, 0.02, 0.2));
    lieRate = scheduler.pick(List.of(0.0, 0.1, 0.5));
    withholdingRate = scheduler.pick(List.of(0.0, 0.0, 0.3, 0.7));
    stallRate = scheduler.pick(List.of(0.0, 0.0, 0.9));
    viewChangeForger = new ViewChangeForger(credentials, this::anyBatch, lieRate);
  }

  @Override
  public List<Message> respondTo(Message received) {
    remember(received);
    if (!scheduler.chance(0.5)) {
      return List.of();
    }
    if (received instanceof Vote vote) {
      return List.of(
          new Prepare(vote.view(), vote.batches(), commitsOrNone(vote.batches())),
          new Decided(vote.view(), commitsOrNone(vote.batches())));
    }
    if (received instanceof Commit || received instanceof Decided) {
      return List.of(received);
    }
    if (received instanceof Checkpoint checkpoint) {
      return List.of(
          Checkpoint.sign(credentials.keyring(), credentials.id(), checkpoint.statement()));
    }
    if (received instanceof ViewChange change) {
      return viewChangeForger.newView(change.body().view());
    }
    return received instanceof Progress progress && scheduler.chance(lieRate)
        ? mislead(progress)
        : List.of();
  }

  @Override
  public List<Message> forge(Message original) {
    remember(original);
    if (scheduler.chance(withholdingRate) && !(original instanceof Progress)) {
      return List.of();
    }
    if (original instanceof Vote vote) {
      BatchRange voted =
          scheduler.chance(equivocationRate) ? alter(vote.batches()) : vote.batches();
      return List.of(new PrePrepare(
          vote.view(), voted, commitsOrNone(scheduler.chance(lieRate) ? voted : vote.commits())));
    }
    if (original instanceof ViewChange change) {
      return List.of(viewChangeForger.viewChange(change.body().view()));
    }
    if (original instanceof NewView newView
        && newView.signature().signer().equals(credentials.id())) {
      return viewChangeForger.newView(newView.view());
    }
    if ((original instanceof Commit || original instanceof Decided)
        && scheduler.chance(stallRate)) {
      return List.of();
    }
    return List.of(scheduler.chance(lieRate) ? distort(original) : original);
  }

  /**
   * Answers a progress report with forged messages: either a NEW-VIEW that may be long out of date,
   * or a PRE-PREPARE, COMMIT and DECIDED of an arbitrary batch for the sender's next uncommitted
   * slot.
   */
  private List<Message> mislead(Progress theirs) {
    if (scheduler.chance(0.5)) {
      return viewChangeForger.oldNewView(theirs.view());
    }
    BatchRange next = new BatchRange(theirs.committed(), List.of(anyBatch()));
    return List.of(new PrePrepare(theirs.view(), next, next), new Decided(theirs.view(), next));
  }

  /**
   * Returns a message with a wrong view, wrong batches, a wrong state root or wrong progress,
   * depending on its type.
   */
  private Message distort(Message original) {
    if (original instanceof Commit commit) {
      return new Commit(scheduler.perturb(commit.view()), alter(commit.batches()));
    }
    if (original instanceof Decided decided) {
      return new Decided(decided.view(), alter(decided.batches()));
    }
    if (original instanceof Checkpoint checkpoint) {
      return Checkpoint.sign(
          credentials.keyring(),
          credentials.id(),
          ForgingProtocol.withFalseRoot(checkpoint.statement()));
    }
    if (original instanceof Stable stable) {
      return new Stable(new CheckpointCertificate(
          ForgingProtocol.withFalseRoot(stable.certificate().statement()),
          stable.certificate().signatures()));
    }
    return original instanceof Progress progress
        ? new Progress(
            scheduler.perturb(progress.view()),
            scheduler.chance(0.5),
            scheduler.pick(List.of(0L, 1L << 60)),
            0)
        : original;
  }

  /** Returns the COMMITs to send for a range, which are none if they are withheld. */
  private BatchRange commitsOrNone(BatchRange range) {
    return scheduler.chance(stallRate) ? BatchRange.NONE : range;
  }

  /** Moves a range to other slots, or replaces some of its batches, always including the last. */
  private BatchRange alter(BatchRange real) {
    return scheduler.chance(0.2)
        ? new BatchRange(
            scheduler.chance(0.1) ? 1L << 60 : scheduler.perturb(real.start()), real.batches())
        : BatchRange.of(
            real.start(),
            real.end(),
            slot -> slot == real.end() || scheduler.chance(0.2) ? anyBatch() : real.batchAt(slot));
  }

  /**
   * Returns the digest of a batch from a recent vote, of the null batch, or of a batch that nobody
   * has.
   */
  private Digest anyBatch() {
    return batches.pickOr(
        scheduler.pick(
            List.of(Batch.NULL.digest(), credentials.keyring().cluster().digest())),
        0.3,
        scheduler);
  }

  private void remember(Message message) {
    if (message instanceof Vote vote) {
      vote.batches().batches().forEach(batches::add);
    }
    viewChangeForger.remember(message);
  }
}
