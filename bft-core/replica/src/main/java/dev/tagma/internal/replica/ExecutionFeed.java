package dev.tagma.internal.replica;

import dev.tagma.internal.cluster.Snapshot;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.util.Halt;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Keeps the state in step with the history, on the ordering stage. It hands slots to execution, has
 * those rolled back that the history drops, or has a stable checkpoint's state fetched when the log
 * cannot lead there.
 */
final class ExecutionFeed {
  private static final Logger LOG = LoggerFactory.getLogger(Replica.class);

  /** The stages that follow. */
  interface Downstream {
    void execute(long slot, Digest history, Supplier<Batch> batch);

    void assure(Assurance assurance);

    void rollBackTo(long slot);

    /** Undoes the slots after one, which stay in the history and will be handed over again. */
    void undoAfter(long slot);

    /** Reports a stable checkpoint that lies on this replica's history. */
    void stable(Snapshot checkpoint);

    /** Suspends execution, and then has the stored state replaced by a stable checkpoint's. */
    void fetch(Snapshot checkpoint);

    /** Lets execution go on from a fetched checkpoint, with the log now ending at a slot. */
    void resume(Snapshot checkpoint, long logEnd);
  }

  private final Ledger ledger;
  private final Outbox outbox;
  private final Journal journal;
  private final Downstream downstream;

  private long committed;
  private long handedOver;
  private long executed;

  /** The checkpoint that is on disk, or is being fetched. */
  private long stored;

  /** The highest stable checkpoint that the history has reached. */
  private long reached;

  /** What the protocol has promised in this view, and how much of that is on disk. */
  private Assurance promised = Assurance.NONE;

  private Assurance durable = Assurance.NONE;

  /** What execution was told last. */
  private Assurance told = Assurance.NONE;

  /**
   * Counts the withdrawals, so that a promise which was waiting for the disk meanwhile is dropped.
   */
  private long withdrawals;

  private boolean hasState;
  private @Nullable Snapshot fetching;
  private boolean suspended;

  ExecutionFeed(Recovered recovered, Outbox outbox, Journal journal, Downstream downstream) {
    this.ledger = recovered.ledger();
    this.outbox = outbox;
    this.journal = journal;
    this.downstream = downstream;
    // The cuts that the replay of the log made are of an earlier run's execution.
    ledger.takeCut();
    hasState = recovered.hasState();
    startFrom(recovered.state().snapshot().slot());
  }

  static Halt contradiction(String what) {
    return new Halt(
        what + " contradicts what this replica has committed: more than f replicas are faulty,"
            + " or a trusted counter was cloned or rolled back. Keep every replica's data folder as evidence");
  }

  /** Returns the slot up to which the history is final. */
  long committed() {
    return committed;
  }

  Assurance assurance() {
    return new Assurance(committed, durable.certified(), durable.speculative());
  }

  boolean isExecuting() {
    return hasState && executed < assurance().reach();
  }

  long executed() {
    return executed;
  }

  long stored() {
    return stored;
  }

  /** Returns whether the stored checkpoint will move on without any further slot. */
  boolean willStore() {
    return reached > stored;
  }

  /** Returns whether there is no state to execute on, and none is being fetched yet. */
  boolean needsState() {
    return !hasState && fetching == null;
  }

  boolean isFetching() {
    return fetching != null;
  }

  void onSuspended() {
    suspended = true;
  }

  /** Returns whether execution has stopped for the fetch, and no longer reads the log. */
  boolean isSuspended() {
    return suspended;
  }

  /** Returns whether the history has skipped the state that is being fetched, so another is due. */
  boolean hasSkipped() {
    return fetching != null && fetching.slot() < stored;
  }

  void commit(long slot) {
    committed = Math.max(committed, slot);
  }

  /** Gives an assurance of the active view, once all that was logged is on disk. */
  void promise(Assurance next) {
    followCut();
    if (!next.equals(promised)) {
      promised = next;
      long then = withdrawals;
      outbox.afterDurable(() -> {
        if (then == withdrawals) {
          commit(next.committed());
          durable = next;
        }
      });
    }
  }

  /** Ends the promises, because their view has ended or their slots have gone. */
  void withdraw() {
    ledger.takeCut().ifPresent(this::rollBackTo);
    withdrawals++;
    promised = Assurance.NONE;
    durable = Assurance.NONE;
    tell();
  }

  void handOver() {
    followCut();
    tell();
    // A slot is logged before it is executed, so a restart knows what it may have answered.
    while (hasState
        && handedOver < told.reach()
        && outbox.isDurable(ledger.entry(handedOver + 1).address())) {
      Ledger.Entry entry = ledger.entry(++handedOver);
      Batch cached = ledger.cached(entry.slot());
      downstream.execute(
          entry.slot(),
          entry.history(),
          cached == null ? () -> journal.read(entry.batch()) : () -> cached);
    }
  }

  /** Has execution go back before a slot. At a stable checkpoint it compares states instead. */
  void repeatFrom(long slot) {
    followCut();
    if (hasState && Math.max(reached, stored) < slot && slot <= handedOver) {
      handedOver = slot - 1;
      executed = Math.min(executed, handedOver);
      downstream.undoAfter(handedOver);
    }
  }

  /** Takes a stable checkpoint that lies on the history, or must since its slot is committed. */
  void onReached(Snapshot stable) {
    if (stable.slot() > stored) {
      checkAgainstLog(stable);
      followCut();
      reached = stable.slot();
      commit(reached);
      if (!hasSkipped()) {
        outbox.afterDurable(() -> downstream.stable(stable));
      }
    }
  }

  /**
   * Gives up the stored state for a stable checkpoint's. The history goes on from there at once, so
   * the replica votes and logs while it fetches.
   */
  void fetch(Snapshot stable) {
    if (stable.equals(fetching)) {
      return;
    }
    LOG.info("fetching the state of slot {} from the other replicas", stable.slot());
    skipTo(stable);
    fetching = stable;
    outbox.afterDurable(() -> downstream.fetch(stable));
  }

  /**
   * Has the history go on from a stable checkpoint whose state is not here. A fetch that is under
   * way is left to finish, since the next then needs only what has changed.
   */
  void skipTo(Snapshot stable) {
    followCut();
    if (stable.slot() > committed && !ledger.passesThrough(stable.slot(), stable.history())) {
      // The slots that are not final may be of another history than the checkpoint's, and must not
      // pass for it.
      rollBackTo(committed);
      withdraw();
      ledger.endAt(stable.slot(), stable.history(), outbox);
    }
    checkAgainstLog(stable);
    ledger.uncache(stable.slot());
    hasState = false;
    startFrom(stable.slot());
  }

  /**
   * Returns whether this is the state that is wanted, and not one that was given up for a newer.
   */
  boolean onFetched(Snapshot checkpoint) {
    if (!checkpoint.equals(fetching)) {
      return false;
    }

    fetching = null;
    suspended = false;
    hasState = true;
    downstream.resume(checkpoint, ledger.end());
    return true;
  }

  /**
   * Returns whether a report of a stored checkpoint still counts, and is not from before a fetch.
   */
  boolean onStored(long slot) {
    if (hasState) {
      stored = slot;
    }
    return hasState;
  }

  /** Returns whether the report still counts, and is not from before a fetch or a rollback. */
  boolean onExecuted(long slot, Digest history) {
    boolean current = hasState && slot <= handedOver && ledger.passesThrough(slot, history);
    if (current) {
      executed = slot;
      ledger.uncache(slot);
    }
    return current;
  }

  /**
   * Execution must drop what the history has dropped before it hears anything of what took its
   * place.
   */
  private void followCut() {
    ledger.takeCut().ifPresent(slot -> {
      rollBackTo(slot);
      withdraw();
    });
  }

  private void rollBackTo(long slot) {
    if (hasState && slot < handedOver) {
      handedOver = slot;
      executed = Math.min(executed, slot);
      downstream.rollBackTo(slot);
    }
  }

  /**
   * While a fetch waits to begin, execution follows no rollback, and so must hear of no further
   * slot being final.
   */
  private void tell() {
    if (hasState && !assurance().equals(told)) {
      told = assurance();
      downstream.assure(told);
    }
  }

  private void startFrom(long slot) {
    stored = slot;
    executed = slot;
    handedOver = slot;
    commit(slot);
  }

  private void checkAgainstLog(Snapshot stable) {
    if (!ledger.passesThrough(stable.slot(), stable.history())) {
      throw contradiction("the stable checkpoint of slot " + stable.slot());
    }
  }
}
