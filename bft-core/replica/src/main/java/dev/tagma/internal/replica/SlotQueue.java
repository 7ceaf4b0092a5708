package dev.tagma.internal.replica;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.abort.Abort;
import dev.tagma.internal.abort.AbortAgreement;
import dev.tagma.internal.abort.ReplyMark;
import dev.tagma.internal.abort.Stop;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.execution.CallLimit;
import dev.tagma.internal.execution.Directions;
import dev.tagma.internal.execution.Machine;
import dev.tagma.internal.execution.SlotReport;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.stage.CallTimer;
import dev.tagma.internal.stage.Stage;
import dev.tagma.internal.stage.Workers;
import dev.tagma.internal.state.Writes;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.Iterator;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * The slots that wait on the execution stage, and the running of them. A slot runs in stretches,
 * between which the stage does its other work. It waits in the middle if the executors must agree
 * on an operation that does not finish.
 */
final class SlotQueue implements Iterable<Machine.Slot> {
  /** Is told how far execution has come. */
  interface Listener {
    void onExecuted(Machine.Slot slot, Batch batch, SlotReport report, Optional<Writes> checkpoint);

    /** Says that a stretch has ended in the middle of a slot, which may stop there. */
    void beforeStop();

    /** Says that no slot is under way, or that the one which is must wait. */
    void onPause();
  }

  /** A slot that has been begun. */
  private static final class Begun {
    final Machine.Slot slot;
    final Batch batch;

    /** How long it has run since it was begun, or since its last abort. */
    long millis;

    int aborts;

    Begun(Machine.Slot slot) {
      this.slot = slot;
      batch = slot.batch().get();
    }
  }

  private final Stage stage;
  private final Workers workers;
  private final CallTimer timer;
  private final long limitMillis;
  private final AbortAgreement aborts;
  private final ReplyMark mark;
  private final Listener listener;
  private final Deque<Machine.Slot> waiting = new ArrayDeque<>();
  private @Nullable Machine machine;
  private @Nullable Begun begun;
  private boolean runIsPosted;

  SlotQueue(
      Cluster cluster,
      Environment environment,
      Stage stage,
      AbortAgreement aborts,
      ReplyMark mark,
      Listener listener) {
    this.stage = stage;
    this.aborts = aborts;
    this.mark = mark;
    this.listener = listener;
    workers = environment.workers();
    timer = environment.timer();
    limitMillis = cluster.rules().budget().millis();
  }

  /**
   * Drops all slots, and runs later ones on a machine, or on none while the state is being fetched.
   */
  void reset(@Nullable Machine next) {
    machine = next;
    waiting.clear();
    leaveSlot();
  }

  /** Iterates over the slots that have not been begun. */
  @Override
  public Iterator<Machine.Slot> iterator() {
    return waiting.iterator();
  }

  void add(Machine.Slot slot) {
    waiting.add(slot);
    if (workers.areWorthwhile()) {
      // Behind the slots that have been handed over meanwhile, so that their commands can join in.
      postRun();
    } else if (!runIsPosted) {
      runNext();
    }
  }

  /** Drops the slots above one, and returns whether the machine had run any part of them. */
  boolean dropAbove(long slot) {
    waiting.removeIf(each -> each.number() > slot);
    boolean hadBegun = begun != null && begun.slot.number() > slot;
    if (hadBegun) {
      leaveSlot();
    }
    return hadBegun || (machine != null && machine.slot() > slot);
  }

  /** Returns the last slot that it has been given and has not finished, or else 0. */
  long last() {
    return !waiting.isEmpty()
        ? waiting.getLast().number()
        : begun != null ? begun.slot.number() : 0;
  }

  boolean isInSlot() {
    return begun != null;
  }

  boolean canRun() {
    return machine != null
        && (begun != null ? !aborts.mustWait() : !waiting.isEmpty() && !machine.isFull());
  }

  /** Has the next stretch run after the stage's other work, if it can run. */
  void postRun() {
    if (!runIsPosted && canRun()) {
      runIsPosted = true;
      stage.post(() -> {
        runIsPosted = false;
        runNext();
      });
    }
  }

  /** A call that times out never returns, so nothing may follow this in a task. */
  private void runNext() {
    if (!canRun()) {
      return;
    }
    Begun current = begun == null ? new Begun(waiting.remove()) : begun;
    begun = current;
    int retries = aborts.retries();
    if (retries == 0) {
      runStretch(current, limitMillis);
    } else {
      timer.runWithLargerStack(
          1 << (2 * retries), () -> runStretch(current, limitMillis << retries));
    }
  }

  private void runStretch(Begun current, long callMillis) {
    long slot = current.slot.number();
    Set<Abort> certified = aborts.certified(slot);
    if (certified.size() > current.aborts) {
      current.aborts = certified.size();
      current.millis = 0;
    }
    long start = timer.millis();
    Directions directions = new Directions(
        new CallLimit(timer, callMillis, () -> afterStretch(current, start, Optional.empty())),
        certified,
        aborts.binding(slot),
        aborts.awaited(slot),
        envelope -> mark.raiseTo(slot, envelope));
    afterStretch(
        current,
        start,
        requireNonNull(machine).execute(current.slot.history(), current.batch, directions));
  }

  private void afterStretch(Begun current, long start, Optional<Writes> checkpoint) {
    current.millis += timer.millis() - start;
    Optional<Stop> stop = requireNonNull(machine).stop();
    if (stop.isPresent()) {
      listener.beforeStop();
      aborts.onStop(stop.get(), current.millis);
    } else {
      leaveSlot();
      listener.onExecuted(
          current.slot, current.batch, requireNonNull(machine).report(), checkpoint);
    }
    if (begun == null || aborts.mustWait()) {
      listener.onPause();
    }
    postRun();
  }

  private void leaveSlot() {
    begun = null;
    aborts.onSlotLeft();
  }
}
