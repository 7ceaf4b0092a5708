package dev.tagma.internal.pbft;

import static java.util.Objects.requireNonNull;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.Snapshot;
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
 * PBFT's events, each passed to the part that it concerns, and the steps from one view to the next.
 */
final class Pbft implements Protocol<Message> {
  private final Host host;
  private final SignedCheckpoints<Checkpoint> checkpoints;
  private final Memory memory = new Memory();
  private final Resender resender;
  private long view;
  private Ballots ballots;

  /**
   * The last slot that was known to be final when the last active view, or this process, began or
   * ended.
   */
  private long committed;

  /** That of the last view in which this replica was active, unless that is view 0. */
  private @Nullable NewView installed;

  /** Exactly one of these two is there. */
  private @Nullable NormalCase normalCase;

  private @Nullable ViewChanger changer;

  Pbft(Host host, List<Bytes> records) {
    this.host = host;
    checkpoints =
        new SignedCheckpoints<>(host, Checkpoint::new, proof -> new Entry.Kept(new Stable(proof)));
    resender = new Resender(host, checkpoints);
    records.forEach(record -> recover(Decoder.decode(record, Entry::read)));
    ballots = new Ballots(host.cluster(), view, checkpoints);
    if (view == (installed == null ? 0 : installed.view())) {
      normalCase = new NormalCase(host, checkpoints, memory, ballots, committed);
    } else {
      changer = new ViewChanger(host, checkpoints, memory, ballots);
    }
  }

  @Override
  public Checker<Message> checker() {
    return new MessageChecker(host.keyring());
  }

  @Override
  public void onMessage(ReplicaId from, Message message) {
    if (message instanceof Checkpoint checkpoint) {
      checkpoints.receive(checkpoint.claim(), checkpoint.signature());
    } else if (message instanceof Stable stable) {
      checkpoints.accept(stable.proof());
    } else if (message instanceof Progress progress) {
      resender.onProgress(from, progress, installed, normalCase);
    } else if (message instanceof NewView newView) {
      enter(newView.view());
      if (changer != null) {
        changer.onNewView(from, newView);
      }
    } else if (changer != null && message instanceof ViewChange viewChange) {
      changer.onViewChange(viewChange);
    } else if (ballots.add(from, message) && normalCase != null) {
      // Its sender may be waiting for this replica's.
      normalCase.flush();
    }
  }

  @Override
  public void onTick() {
    if (normalCase != null) {
      normalCase.onTick();
    } else {
      requireNonNull(changer).onTick();
    }
    resender.onTick(new Progress(view, isActive(), committed(), checkpoints.stableSlot()));
  }

  @Override
  public void onCheckpoint(Snapshot checkpoint) {
    checkpoints.onOwn(checkpoint);
  }

  @Override
  public void onAsked(long slot) {
    if (normalCase != null) {
      normalCase.onAsked(slot);
    }
  }

  @Override
  public void onComplaints(long firstOpenView) {
    enter(firstOpenView);
  }

  @Override
  public void advance() {
    // Also while it lags or changes view, when no slot commits here.
    ballots.dropUpTo(checkpoints.stableSlot());
    if (changer != null) {
      changer.advance().ifPresent(this::activate);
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
    checkpoints.proof().ifPresent(proof -> host.logLazily(new Entry.Kept(new Stable(proof))));
    if (installed != null) {
      host.logLazily(new Entry.Kept(installed));
    }
    host.logLazily(new Entry.Remembered(memory.above(checkpoints.stableSlot())));
    host.logLazily(new Entry.Committed(committed()));
    host.log(new Entry.Entered(view));
  }

  private void recover(Entry entry) {
    if (entry instanceof Entry.PrePrepared votes) {
      memory.prePrepare(votes.view(), votes.batches());
    } else if (entry instanceof Entry.Prepared prepared) {
      memory.prepare(prepared.start(), prepared.end());
    } else if (entry instanceof Entry.Remembered all) {
      memory.restore(all.slots());
    } else if (entry instanceof Entry.Committed last) {
      committed = Math.max(committed, last.slot());
    } else if (entry instanceof Entry.Entered entered) {
      view = Math.max(view, entered.view());
    } else if (entry instanceof Entry.Kept kept && kept.message() instanceof NewView newView) {
      installed = newView;
      view = Math.max(view, newView.view());
    } else if (entry instanceof Entry.Kept kept && kept.message() instanceof Stable stable) {
      checkpoints.apply(stable.proof());
      memory.dropUpTo(checkpoints.stableSlot());
    }
  }

  /** Leaves the view for a later one. The caller has evidence that all before that one are over. */
  private void enter(long later) {
    if (later > view) {
      committed = committed();
      view = later;
      ballots = new Ballots(host.cluster(), view, checkpoints);
      changer = new ViewChanger(host, checkpoints, memory, ballots);
      normalCase = null;
      host.log(new Entry.Entered(view));
    }
  }

  /** The primary too sends its NEW-VIEW only now, so that no crash can make it sign a second. */
  private void activate(NewView newView) {
    installed = newView;
    changer = null;
    normalCase = new NormalCase(host, checkpoints, memory, ballots, committed);
    if (host.cluster().primary(view).equals(host.self())) {
      host.broadcast(newView);
    }
  }

  private long committed() {
    return normalCase == null ? committed : normalCase.committed();
  }
}
