package dev.tagma.internal.replica.reply;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.abort.Abort;
import dev.tagma.internal.abort.AbortAgreement;
import dev.tagma.internal.abort.ReplyMark;
import dev.tagma.internal.abort.StopPoint;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.execution.CallTimeLimit;
import dev.tagma.internal.execution.SlotDirectives;
import dev.tagma.internal.execution.SlotExecutor;
import dev.tagma.internal.execution.SlotReport;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.stage.CallTimer;
import dev.tagma.internal.stage.Stage;
import dev.tagma.internal.stage.Workers;
import dev.tagma.internal.store.Writes;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.Iterator;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * The queue of slots on the execution stage, which also runs them. A slot runs in time slices,
 * between which the stage does its other work. A slice ends after about 50 ms, but only between
 * operations, so a long operation makes it longer. Execution waits in the middle of a slot if the
 * executors must agree on an operation that does not finish, or on cutting a slow slot short.
 */
final class SlotQueue implements Iterable<SlotExecutor.QueuedSlot> {
  /** Receives the progress of execution. */
  interface Listener {
    /** Called before each time slice of a slot. */
    void beforeSlice(long slot, Batch batch);

    void onExecuted(
        SlotExecutor.QueuedSlot slot, Batch batch, SlotReport report, Optional<Writes> checkpoint);

    /**
     * Called when a time slice has ended in the middle of a slot, before the abort agreement
     * decides whether execution waits there.
     */
    void beforeStop();

    /**
     * Called after a time slice if no slot is under way any more, or if the slot that is under way
     * must wait.
     */
    void onIdleOrWaiting();
  }

  /** A slot whose execution has begun and not finished. */
  private static final class RunningSlot {
    final SlotExecutor.QueuedSlot slot;
    final Batch batch;

    /** How long the slot has run since it began, or since its last abort. */
    long millis;

    /** How many agreed aborts the slot had at the start of its last time slice. */
    int abortCount;

    RunningSlot(SlotExecutor.QueuedSlot slot) {
      this.slot = slot;
      batch = slot.batch().get();
    }
  }

  private final Stage stage;
  private final Workers workers;
  private final CallTimer timer;
  private final long limitMillis;
  private final AbortAgreement aborts;
  private final ReplyMark replyMark;
  private final Listener listener;
  private final Deque<SlotExecutor.QueuedSlot> waiting = new ArrayDeque<>();
  private @Nullable SlotExecutor slotExecutor;
  private @Nullable RunningSlot running;
  private boolean isRunPosted;

  SlotQueue(
      ClusterConfig cluster,
      Workers workers,
      CallTimer timer,
      Stage stage,
      AbortAgreement aborts,
      ReplyMark replyMark,
      Listener listener) {
    this.stage = stage;
    this.aborts = aborts;
    this.replyMark = replyMark;
    this.listener = listener;
    this.workers = workers;
    this.timer = timer;
    limitMillis = cluster.rules().budget().millis();
  }

  /**
   * Drops all slots, and sets the slot executor for the slots that follow.
   *
   * @param next the new slot executor, or null while the state is being fetched
   */
  void reset(@Nullable SlotExecutor next) {
    slotExecutor = next;
    waiting.clear();
    leaveSlot();
  }

  /** Iterates over the slots whose execution has not begun. */
  @Override
  public Iterator<SlotExecutor.QueuedSlot> iterator() {
    return waiting.iterator();
  }

  void add(SlotExecutor.QueuedSlot slot) {
    waiting.add(slot);
    if (workers.areWorthwhile()) {
      // The run is queued behind any further slots that have been dispatched meanwhile, so that
      // their commands can run in parallel with this slot's.
      postRun();
    } else if (!isRunPosted) {
      runNext();
    }
  }

  /** Drops the slots above {@code slot}, and returns whether any part of them had been executed. */
  boolean dropAbove(long slot) {
    waiting.removeIf(each -> each.number() > slot);
    boolean hadBegun = running != null && running.slot.number() > slot;
    if (hadBegun) {
      leaveSlot();
    }
    return hadBegun || (slotExecutor != null && slotExecutor.slot() > slot);
  }

  /** Returns the highest slot that is queued or under way, or 0 if there is none. */
  long lastSlot() {
    return !waiting.isEmpty()
        ? waiting.getLast().number()
        : running != null ? running.slot.number() : 0;
  }

  boolean isInSlot() {
    return running != null;
  }

  /**
   * Returns whether a time slice can run now: there is a slot to run, and it waits for neither an
   * abort, a checkpoint nor a state transfer.
   */
  boolean canRun() {
    return slotExecutor != null
        && (running != null
            ? !aborts.mustWait()
            : !waiting.isEmpty() && !slotExecutor.mustWaitForCheckpoint());
  }

  /** Queues the next time slice behind the stage's other tasks, if a slice can run. */
  void postRun() {
    if (!isRunPosted && canRun()) {
      isRunPosted = true;
      stage.post(() -> {
        isRunPosted = false;
        runNext();
      });
    }
  }

  /**
   * Runs the next time slice, with more time and a larger stack if it retries an operation. This
   * must be the last thing that a task does, since it may never return if a call of the service
   * times out.
   */
  private void runNext() {
    if (!canRun()) {
      return;
    }
    RunningSlot current = running == null ? new RunningSlot(waiting.remove()) : running;
    running = current;
    int retries = aborts.retries();
    if (retries == 0) {
      runSlice(current, limitMillis);
    } else {
      timer.runWithLargerStack(1 << (2 * retries), () -> runSlice(current, limitMillis << retries));
    }
  }

  private void runSlice(RunningSlot current, long callMillis) {
    long slot = current.slot.number();
    Set<Abort> agreedAborts = aborts.agreedAborts(slot);
    if (agreedAborts.size() > current.abortCount) {
      current.abortCount = agreedAborts.size();
      current.millis = 0;
    }
    listener.beforeSlice(slot, current.batch);
    long start = timer.millis();
    SlotDirectives directives = new SlotDirectives(
        new CallTimeLimit(timer, callMillis, () -> afterSlice(current, start, Optional.empty())),
        agreedAborts,
        aborts.mandatoryStops(slot),
        aborts.awaitedDeferrals(slot),
        envelope -> replyMark.raiseTo(slot, envelope));
    afterSlice(
        current,
        start,
        requireNonNull(slotExecutor).execute(current.slot.history(), current.batch, directives));
  }

  /**
   * Handles the end of a time slice. After a timeout, this runs on the thread that replaces the
   * abandoned one.
   */
  private void afterSlice(RunningSlot current, long start, Optional<Writes> checkpoint) {
    current.millis += timer.millis() - start;
    Optional<StopPoint> stop = requireNonNull(slotExecutor).stopPoint();
    if (stop.isPresent()) {
      listener.beforeStop();
      aborts.onStop(stop.get(), current.millis);
    } else {
      leaveSlot();
      listener.onExecuted(
          current.slot, current.batch, requireNonNull(slotExecutor).report(), checkpoint);
    }
    if (running == null || aborts.mustWait()) {
      listener.onIdleOrWaiting();
    }
    postRun();
  }

  private void leaveSlot() {
    running = null;
    aborts.onSlotLeft();
  }
}
