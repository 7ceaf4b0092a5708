package dev.tagma.internal.replica.feed;

import dev.tagma.internal.cluster.CheckpointId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.error.FatalException;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.replica.feed.FeedState.Executing;
import dev.tagma.internal.replica.feed.FeedState.Fetching;
import dev.tagma.internal.replica.feed.FeedState.Missing;
import dev.tagma.internal.replica.feed.FeedState.Suspended;
import dev.tagma.internal.replica.feed.FeedState.Transfer;
import dev.tagma.internal.replica.history.DurabilityBarrier;
import dev.tagma.internal.replica.history.LogWriter;
import dev.tagma.internal.replica.history.ReplayedLog;
import dev.tagma.internal.replica.history.SlotIndex;
import java.util.function.Supplier;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Keeps the execution stage in step with the history. It dispatches slots to execution, has
 * execution roll back the slots that the history drops, and starts a state transfer when the log
 * cannot lead to a stable checkpoint. It runs on the ordering stage.
 *
 * <p>{@link FeedState} says whether there is a state to execute on. These invariants hold whatever
 * peers send, and the replica stops if one is broken:
 *
 * <ol>
 *   <li>{@code max(stored, reachedStable, lastSent.committed()) <= committed}: whatever has been
 *       stored, or announced as stable or final, is final.
 *   <li>The history is never cut back below {@code committed}.
 *   <li>{@code executed <= dispatched}.
 *   <li>With a state, {@code dispatched <= slotIndex.end()} once any cut has been rolled back.
 *   <li>Without a state, {@code executed == dispatched == stored}, which is where execution will
 *       resume.
 *   <li>During a state transfer, {@code target.slot() <= stored}. It is less only after
 *       {@link #skipTo}.
 * </ol>
 *
 * <p>Other orders that one might expect do not hold. {@code executed} passes {@code committed}
 * under speculation, and lags behind it otherwise. {@code dispatched} stays above the watermarks
 * when a view ends, since the next view may keep those slots. {@code stored} may pass
 * {@code executed} at a witness, which has nothing to store, and passes {@code reachedStable} at a
 * start or a state transfer.
 */
public final class ExecutionFeed {
  private static final Logger LOG = LoggerFactory.getLogger(ExecutionFeed.class);
  private static final long NO_CUT = Long.MAX_VALUE;

  /** The feed's calls to the execution and checkpoint stages. Each call only posts a task. */
  public interface Downstream {
    /**
     * Queues the next slot for execution.
     *
     * @param history the history hash at that slot
     * @param batch supplies the slot's batch, and may read it from the log
     */
    void execute(long slot, Digest history, Supplier<Batch> batch);

    /** Tells execution up to which slots it may reply at each commit level. */
    void setWatermarks(CommitWatermarks watermarks);

    /**
     * Undoes the execution of the slots after the given one, because the history has dropped them.
     */
    void rollBackTo(long slot);

    /**
     * Undoes the execution of the slots after the given one, because the first of them ran an
     * operation before this replica learned that the replicas had agreed to abort it. The slots
     * stay in the history, and will be dispatched again.
     */
    void undoAfter(long slot);

    /**
     * Reports a stable checkpoint that lies on this replica's history, so that its state can be
     * stored.
     */
    void stable(CheckpointId checkpoint);

    /**
     * Suspends execution, and then starts a state transfer that replaces the stored state with a
     * stable checkpoint's.
     */
    void fetch(CheckpointId checkpoint);

    /**
     * Resumes execution from a checkpoint whose state has been fetched.
     *
     * @param logEnd the last slot of the history. One-round reads are refused until execution has
     *     reached it, since the replica may already have replied for any slot up to there
     */
    void resume(CheckpointId checkpoint, long logEnd);
  }

  private final SlotIndex slotIndex;
  private final DurabilityBarrier barrier;
  private final LogWriter logWriter;
  private final Downstream downstream;

  /** The last slot of the history that is final. It never decreases. */
  private long committed;
  /** The last slot that has been dispatched to execution. */
  private long dispatched;

  /** The last dispatched slot that execution has reported as finished. */
  private long executed;

  /** The slot of the checkpoint whose state is on disk, or is being fetched. */
  private long stored;

  /** The slot of the highest stable checkpoint that the history has reached. */
  private long reachedStable;

  /**
   * The watermarks that the protocol last set in this view. They take effect once the log has been
   * synced.
   */
  private CommitWatermarks requested = CommitWatermarks.NONE;

  /** The latest watermarks of this view whose log records are on disk. */
  private CommitWatermarks durable = CommitWatermarks.NONE;

  /** The watermarks that were last sent to execution. */
  private CommitWatermarks lastSent = CommitWatermarks.NONE;

  /**
   * Counts the calls of {@link #resetWatermarks}. Watermarks that were still waiting for the disk
   * during such a call are discarded.
   */
  private long resets;

  /**
   * The lowest slot to which the history has been cut back without execution having been told, or
   * {@link #NO_CUT}.
   */
  private long pendingCut = NO_CUT;

  private FeedState state;

  public ExecutionFeed(
      ReplayedLog replayed, DurabilityBarrier barrier, LogWriter logWriter, Downstream downstream) {
    this.slotIndex = replayed.slotIndex();
    this.barrier = barrier;
    this.logWriter = logWriter;
    this.downstream = downstream;
    state = replayed.hasState() ? new Executing() : new Missing();
    startFrom(replayed.state().checkpoint().slot());
    slotIndex.setCutListener(this::onCut);
  }

  /**
   * Returns the exception that stops the replica when something, which {@code what} names,
   * conflicts with its committed slots.
   */
  public static FatalException contradiction(String what) {
    return new FatalException(
        what + " contradicts what this replica has committed: more than f replicas are faulty,"
            + " or a trusted counter was cloned or rolled back. Keep every replica's data folder as evidence");
  }

  /** Returns the last slot of the history that is final. */
  public long committed() {
    return committed;
  }

  public CommitWatermarks watermarks() {
    return new CommitWatermarks(committed, durable.localCommit(), durable.speculative());
  }

  /** Returns whether execution has a slot that it may run and has not finished. */
  public boolean isExecuting() {
    return hasState() && executed < watermarks().lastExecutable();
  }

  public long executed() {
    return executed;
  }

  public long stored() {
    return stored;
  }

  /**
   * Returns whether the history has reached a stable checkpoint that is not on disk yet. The stored
   * state will then advance without any further slot.
   */
  public boolean willStore() {
    return reachedStable > stored;
  }

  /**
   * Returns whether the replica has no state to execute on, and has not yet started a state
   * transfer.
   */
  public boolean needsState() {
    return state instanceof Missing;
  }

  public boolean isFetching() {
    return state instanceof Transfer;
  }

  /** Records that execution has stopped for the state transfer that {@link #fetch} has started. */
  public void onSuspended() {
    if (state instanceof Transfer transfer) {
      state = new Suspended(transfer.target());
    }
  }

  /**
   * Returns whether execution has stopped for a state transfer, and so no longer reads batches from
   * the log.
   */
  public boolean isSuspended() {
    return state instanceof Suspended;
  }

  /**
   * Returns whether the history has skipped past the checkpoint that is being fetched, so that
   * another state transfer must follow the current one.
   */
  public boolean isFetchOutdated() {
    return state instanceof Transfer transfer && transfer.target().slot() < stored;
  }

  public void commit(long slot) {
    committed = Math.max(committed, slot);
  }

  /**
   * Sets the watermarks of the active view. They take effect once everything logged so far is on
   * disk, so that no reply depends on a record that a crash could lose.
   */
  public void setWatermarksOnceDurable(CommitWatermarks next) {
    rollBackIfCut();
    if (!next.equals(requested)) {
      requested = next;
      long resetsBefore = resets;
      barrier.afterDurable(() -> {
        if (resetsBefore == resets) {
          commit(next.committed());
          durable = next;
        }
      });
    }
  }

  /**
   * Resets the speculative and local-commit watermarks, because their view has ended or the history
   * has dropped their slots. Final slots stay final. Execution first rolls back any dropped slots.
   */
  public void resetWatermarks() {
    rollBackTo(pendingCut);
    pendingCut = NO_CUT;
    resets++;
    requested = CommitWatermarks.NONE;
    durable = CommitWatermarks.NONE;
    sendWatermarks();
  }

  /**
   * Brings execution up to date: it sends any rollback and the current watermarks, and then
   * dispatches each slot that may now be executed.
   */
  public void dispatch() {
    rollBackIfCut();
    checkInvariants();
    sendWatermarks();
    // A slot must be on disk before it is executed, so that after a restart the replica knows which
    // slots it may have replied for.
    while (hasState()
        && dispatched < lastSent.lastExecutable()
        && barrier.isDurable(slotIndex.entry(dispatched + 1).address())) {
      SlotIndex.IndexedSlot entry = slotIndex.entry(++dispatched);
      Batch cached = slotIndex.cached(entry.slot());
      downstream.execute(
          entry.slot(),
          entry.history(),
          cached == null ? () -> logWriter.read(entry.batch()) : () -> cached);
    }
  }

  /**
   * Has execution undo a slot and all later ones, and run them again, because the slot ran an
   * operation before this replica learned that the replicas had agreed to abort it. A slot that a
   * stable checkpoint covers is not repeated. Comparing state roots at that checkpoint finds any
   * difference instead.
   */
  public void repeatFrom(long slot) {
    rollBackIfCut();
    if (hasState() && Math.max(reachedStable, stored) < slot && slot <= dispatched) {
      dispatched = slot - 1;
      executed = Math.min(executed, dispatched);
      downstream.undoAfter(dispatched);
    }
  }

  /**
   * Commits the history up to a stable checkpoint that it has reached, and has the checkpoint
   * stored. The replica stops if the checkpoint contradicts its committed slots.
   */
  public void onReached(CheckpointId stable) {
    if (stable.slot() > stored) {
      checkAgainstHistory(stable);
      rollBackIfCut();
      reachedStable = stable.slot();
      commit(reachedStable);
      if (!isFetchOutdated()) {
        barrier.afterDurable(() -> downstream.stable(stable));
      }
    }
  }

  /**
   * Starts a state transfer that replaces the stored state with a stable checkpoint's. The history
   * continues from that checkpoint at once, so the replica goes on logging and voting during the
   * transfer.
   */
  public void fetch(CheckpointId stable) {
    if (isFetchTarget(stable)) {
      return;
    }
    LOG.info("fetching the state of slot {} from the other replicas", stable.slot());
    continueFrom(stable);
    state = isSuspended() ? new Suspended(stable) : new Fetching(stable);
    barrier.afterDurable(() -> downstream.fetch(stable));
  }

  /**
   * Continues the history from a newer stable checkpoint, during a state transfer. The transfer is
   * left to finish, since the next transfer then needs only what has changed since.
   */
  public void skipTo(CheckpointId stable) {
    check(isFetching(), "the history skips ahead only during a state transfer");
    continueFrom(stable);
  }

  /**
   * Resumes execution after a state transfer. Returns false, with no effect, if that transfer had
   * been given up for a newer checkpoint.
   */
  public boolean onFetched(CheckpointId checkpoint) {
    if (!isFetchTarget(checkpoint)) {
      return false;
    }

    state = new Executing();
    downstream.resume(checkpoint, slotIndex.end());
    return true;
  }

  /**
   * Records that the checkpoint at a slot is on disk. Returns false, with no effect, if a state
   * transfer has begun since that checkpoint was stored.
   */
  public boolean onStored(long slot) {
    if (hasState()) {
      stored = slot;
    }
    return hasState();
  }

  /**
   * Records that a slot has been executed. Returns false, with no effect, if a state transfer or a
   * rollback has since undone that execution.
   */
  public boolean onExecuted(long slot, Digest history) {
    boolean current = hasState() && slot <= dispatched && slotIndex.passesThrough(slot, history);
    if (current) {
      executed = slot;
      slotIndex.uncache(slot);
    }
    return current;
  }

  /**
   * Notes a cut of the history. Execution is told later, once the change that made the cut is
   * complete, so that the feed never acts on a history that is only half replaced.
   */
  private void onCut(long slot) {
    check(slot >= committed, "no final slot is cut from the history");
    pendingCut = Math.min(pendingCut, slot);
  }

  /**
   * If the history has been cut back, rolls execution back and resets the watermarks. Execution
   * must undo the dropped slots before it hears anything about the slots that replace them, so
   * every method that may tell it of such slots calls this first.
   */
  private void rollBackIfCut() {
    if (pendingCut != NO_CUT) {
      resetWatermarks();
    }
  }

  private void rollBackTo(long slot) {
    if (hasState() && slot < dispatched) {
      dispatched = slot;
      executed = Math.min(executed, slot);
      downstream.rollBackTo(slot);
    }
  }

  /**
   * Sends execution the watermarks, if they have changed. Nothing is sent once a state transfer has
   * been decided on. Execution is then no longer told of rollbacks, so it could give final replies
   * for slots that the history has dropped.
   */
  private void sendWatermarks() {
    if (hasState() && !watermarks().equals(lastSent)) {
      lastSent = watermarks();
      downstream.setWatermarks(lastSent);
    }
  }

  private boolean hasState() {
    return state instanceof Executing;
  }

  private boolean isFetchTarget(CheckpointId checkpoint) {
    return state instanceof Transfer transfer && transfer.target().equals(checkpoint);
  }

  /** Continues the history from a stable checkpoint whose state this replica does not have. */
  private void continueFrom(CheckpointId stable) {
    rollBackIfCut();
    if (stable.slot() > committed && !slotIndex.passesThrough(stable.slot(), stable.history())) {
      // The slots that are not final may belong to a different history from the checkpoint's. Roll
      // them back, so that execution does not take them for final ones.
      rollBackTo(committed);
      resetWatermarks();
      slotIndex.logAndSetEnd(stable.slot(), stable.history(), barrier);
    }
    checkAgainstHistory(stable);
    slotIndex.uncache(stable.slot());
    startFrom(stable.slot());
  }

  private void startFrom(long slot) {
    stored = slot;
    executed = slot;
    dispatched = slot;
    commit(slot);
  }

  /**
   * Checks the class comment's invariants, except the one that {@link #onCut} checks. One call in
   * {@link #dispatch} is enough, since the ordering stage dispatches after each series of events.
   */
  private void checkInvariants() {
    check(
        stored <= committed && reachedStable <= committed && lastSent.committed() <= committed,
        "a stored, stable or final slot stays final");
    check(executed <= dispatched, "only dispatched slots are executed");
    if (hasState()) {
      check(dispatched <= slotIndex.end(), "every dispatched slot is in the history");
    } else {
      check(executed == stored && dispatched == stored, "nothing is executed without a state");
    }
    if (state instanceof Transfer transfer) {
      check(transfer.target().slot() <= stored, "the history never skips back");
    }
  }

  /** Stops the replica if a rule is broken, which only a bug in this replica can bring about. */
  private void check(boolean holds, String rule) {
    if (!holds) {
      throw new IllegalStateException(
          "the execution feed has broken its rule that " + rule + ": " + state + ", stored "
              + stored + ", reachedStable " + reachedStable + ", committed " + committed
              + ", executed " + executed + ", dispatched " + dispatched + ", history end "
              + slotIndex.end());
    }
  }

  private void checkAgainstHistory(CheckpointId stable) {
    if (!slotIndex.passesThrough(stable.slot(), stable.history())) {
      throw contradiction("the stable checkpoint of slot " + stable.slot());
    }
  }
}
