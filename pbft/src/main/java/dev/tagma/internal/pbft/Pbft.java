package dev.tagma.internal.pbft;

import static java.util.Objects.requireNonNull;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.CheckpointId;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.pbft.Message.Checkpoint;
import dev.tagma.internal.pbft.Message.NewView;
import dev.tagma.internal.pbft.Message.Progress;
import dev.tagma.internal.pbft.Message.Stable;
import dev.tagma.internal.pbft.Message.ViewChange;
import dev.tagma.internal.protocol.Host;
import dev.tagma.internal.protocol.Protocol;
import dev.tagma.internal.protocol.SignedCheckpoints;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * The PBFT protocol at one replica. It replays the log, passes each event to {@link NormalCase},
 * {@link ViewChanger}, {@link Resender} or the checkpoints, and moves the replica from one view to
 * the next. See section 4 of the PBFT paper (Castro and Liskov, 2002).
 *
 * <p>In the paper, a replica leaves a view as soon as its own timer expires. Here it leaves only on
 * f+1 complaints or on a NEW-VIEW of a later view, because a replica that left alone would be of no
 * use until the others followed.
 */
final class Pbft implements Protocol<Message> {
  private final Host host;
  private final SignedCheckpoints<Checkpoint> checkpoints;
  private final PqSets pqSets = new PqSets();
  private final Resender resender;
  /** The latest view that this replica has entered. It may not be active in that view yet. */
  private long view;

  private ViewVotes viewVotes;

  /**
   * The last slot that was known to be final when the log was replayed, or when the last active
   * view ended. While a view is active, {@code normalCase} has the current value.
   */
  private long committed;

  /** The NEW-VIEW of the last view in which this replica was active, or null for view 0. */
  private @Nullable NewView installedNewView;

  /**
   * The normal case of the current view, or null during a view change. Exactly one of
   * {@code normalCase} and {@code viewChanger} is not null.
   */
  private @Nullable NormalCase normalCase;

  /** The change to the current view, or null once this replica is active in that view. */
  private @Nullable ViewChanger viewChanger;

  Pbft(Host host, List<Bytes> records) {
    this.host = host;
    checkpoints = new SignedCheckpoints<>(
        host,
        Checkpoint::new,
        certificate -> new LogRecord.RetainedMessage(new Stable(certificate)));
    resender = new Resender(host.network(), checkpoints);
    records.forEach(record -> replay(Decoder.decode(record, LogRecord::read)));
    viewVotes = new ViewVotes(host.cluster(), view, checkpoints);
    if (view == (installedNewView == null ? 0 : installedNewView.view())) {
      normalCase = new NormalCase(host, checkpoints, pqSets, viewVotes, committed);
    } else {
      viewChanger = new ViewChanger(host, checkpoints, pqSets, viewVotes);
    }
  }

  @Override
  public Checker<Message> checker() {
    return new MessageChecker(host.keyring());
  }

  @Override
  public void onMessage(ReplicaId from, Message message) {
    if (message instanceof Checkpoint checkpoint) {
      checkpoints.receive(checkpoint.statement(), checkpoint.signature());
    } else if (message instanceof Stable stable) {
      checkpoints.accept(stable.certificate());
    } else if (message instanceof Progress progress) {
      resender.onProgress(from, progress, installedNewView, normalCase);
    } else if (message instanceof NewView newView) {
      enterView(newView.view());
      if (viewChanger != null) {
        viewChanger.onNewView(from, newView);
      }
    } else if (viewChanger != null && message instanceof ViewChange viewChange) {
      viewChanger.onViewChange(viewChange);
    } else if (viewVotes.add(from, message) && normalCase != null) {
      // A COMMIT that was not piggybacked suggests that its sender is waiting for the slot to
      // commit, so this replica sends its own COMMITs at once too.
      normalCase.flushCommits();
    }
  }

  @Override
  public void onTick() {
    if (normalCase != null) {
      normalCase.onTick();
    } else {
      requireNonNull(viewChanger).onTick();
    }
    resender.onTick(new Progress(view, isActive(), committed(), checkpoints.stableSlot()));
  }

  @Override
  public void onCheckpoint(CheckpointId checkpoint) {
    checkpoints.onOwnCheckpoint(checkpoint);
  }

  @Override
  public void onSlowPathRequested(long slot) {
    if (normalCase != null) {
      normalCase.onAsked(slot);
    }
  }

  @Override
  public void onComplaints(long firstOpenView) {
    enterView(firstOpenView);
  }

  @Override
  public void advance() {
    // Drops old votes here as well as in the normal case, which commits nothing, and so drops
    // nothing, while this replica lags or changes view.
    viewVotes.dropUpTo(checkpoints.stableSlot());
    if (viewChanger != null) {
      viewChanger.advance().ifPresent(this::activate);
    }
    if (normalCase != null) {
      normalCase.advance();
    }
  }

  @Override
  public long view() {
    return view;
  }

  @Override
  public boolean isActive() {
    return normalCase != null;
  }

  @Override
  public void logAgain() {
    checkpoints
        .certificate()
        .ifPresent(certificate ->
            host.log().writeLazily(new LogRecord.RetainedMessage(new Stable(certificate))));
    if (installedNewView != null) {
      host.log().writeLazily(new LogRecord.RetainedMessage(installedNewView));
    }
    host.log().writeLazily(new LogRecord.AllPqEntries(pqSets.above(checkpoints.stableSlot())));
    host.log().writeLazily(new LogRecord.Committed(committed()));
    host.log().write(new LogRecord.ViewEntered(view));
  }

  private void replay(LogRecord logRecord) {
    if (logRecord instanceof LogRecord.PrePrepared votes) {
      pqSets.prePrepare(votes.view(), votes.batches());
    } else if (logRecord instanceof LogRecord.Prepared prepared) {
      pqSets.prepare(prepared.start(), prepared.end());
    } else if (logRecord instanceof LogRecord.AllPqEntries all) {
      pqSets.restore(all.slots());
    } else if (logRecord instanceof LogRecord.Committed last) {
      committed = Math.max(committed, last.slot());
    } else if (logRecord instanceof LogRecord.ViewEntered entered) {
      view = Math.max(view, entered.view());
    } else if (logRecord instanceof LogRecord.RetainedMessage kept
        && kept.message() instanceof NewView newView) {
      installedNewView = newView;
      view = Math.max(view, newView.view());
    } else if (logRecord instanceof LogRecord.RetainedMessage kept
        && kept.message() instanceof Stable stable) {
      checkpoints.apply(stable.certificate());
      pqSets.dropUpTo(checkpoints.stableSlot());
    }
  }

  /**
   * Leaves the current view and starts the change to {@code laterView}, unless this replica has
   * entered that view or a higher one already. The caller must have evidence that all views before
   * {@code laterView} are over.
   */
  private void enterView(long laterView) {
    if (laterView > view) {
      committed = committed();
      view = laterView;
      viewVotes = new ViewVotes(host.cluster(), view, checkpoints);
      viewChanger = new ViewChanger(host, checkpoints, pqSets, viewVotes);
      normalCase = null;
      host.log().write(new LogRecord.ViewEntered(view));
    }
  }

  /**
   * Starts the normal case, once the base of a NEW-VIEW has been installed and logged. The primary
   * broadcasts its NEW-VIEW only now, so that a crash cannot make it send two different NEW-VIEWs
   * for one view.
   */
  private void activate(NewView newView) {
    installedNewView = newView;
    viewChanger = null;
    normalCase = new NormalCase(host, checkpoints, pqSets, viewVotes, committed);
    if (host.cluster().primary(view).equals(host.self())) {
      host.network().broadcast(newView);
    }
  }

  private long committed() {
    return normalCase == null ? committed : normalCase.committed();
  }
}
