package dev.tagma.internal.lifecycle;

import dev.tagma.internal.epoch.EpochChain;
import dev.tagma.internal.error.FatalException;
import dev.tagma.internal.failure.FailureKind;
import dev.tagma.internal.replica.Replica;
import dev.tagma.internal.store.StateDamageException;
import dev.tagma.internal.time.Clock;
import java.io.IOException;
import java.util.ArrayDeque;
import java.util.Deque;

/**
 * Decides what a replica's process does, from its start until it stops. All decisions to give up a
 * log, or to repair a damaged state, are made here. Each state runs as a <i>mode</i>: the threads,
 * connections and files that the {@link ReplicaProcess} opens for it.
 *
 * <pre>
 * event                           next state
 * a start, or a later epoch       chosen by the replica's keys; see {@link #chooseState}
 * the state is damaged            chosen again, after the damage has been removed
 * the log cannot be used          in a recovery, REJOINING
 * log or counter fails to open    outside a recovery and with staged keys, JOINING
 * an unexpected exception         in a recovery, chosen again once, and then REJOINING
 * peers allow a recovery          AWAITING_RESTART, or chosen again in the same process
 * the new members have the state  RETIRED
 * </pre>
 *
 * <p>Any other failure is thrown to the caller, who must then stop the process. The caller makes
 * one call at a time, and drops the events of a mode that has been closed. Only {@link #state} and
 * {@link #survives} may be called from other threads.
 */
public final class ReplicaLifecycle {
  private static final int REPAIRS_PER_HOUR = 3;
  private static final long HOUR_MILLIS = 3_600_000;

  /** One call to a life cycle, which its driver can queue. */
  public interface Event {
    void deliverTo(ReplicaLifecycle lifecycle) throws IOException;
  }

  /** What a replica does about a failure. */
  private enum Remedy {
    REPAIR_STATE,

    /** It opens the same log and state again, as a restart would. */
    REOPEN,

    /** It gives up its log, and asks its peers for fresh keys with an empty log. */
    REJOIN,

    STOP
  }

  private final ReplicaProcess process;
  private final RecoveryDriver recoveries;
  private final Clock clock;

  /** When each repair of the last hour began, in elapsed milliseconds. */
  private final Deque<Long> repairTimes = new ArrayDeque<>();

  private volatile LifecycleState state = LifecycleState.STARTING;

  private int joinAttempt;

  public ReplicaLifecycle(ReplicaProcess process, RecoveryDriver recoveries, Clock clock) {
    this.process = process;
    this.recoveries = recoveries;
    this.clock = clock;
  }

  public LifecycleState state() {
    return state;
  }

  /** Opens the first state. If a recovery is due, this start is that recovery. */
  public void start() throws IOException {
    recoveries.beginIfDue();
    open();
  }

  /** Moves on to the last of some later epochs, whose certificates have been verified. */
  public void onLaterEpochs(EpochChain later) throws IOException {
    // The epochs are recorded first, so that a failure to close does not lose them.
    process.recordEpochs(later);
    process.closeMode();

    open();
  }

  /** Returns whether the replica goes on after such a failure of its open mode. */
  public boolean survives(Throwable failure) {
    return remedyFor(FailureKind.of(failure)) != Remedy.STOP;
  }

  /**
   * Handles a failure of the open mode. It throws that failure unless the replica {@link #survives}
   * it.
   */
  public void onFailure(RuntimeException failure) throws IOException {
    apply(remedyFor(FailureKind.of(failure)), failure);
    open();
  }

  /** Tries the next set of staged keys, because no member has accepted the last one. */
  public void onJoinTimeout() throws IOException {
    process.closeMode();
    process.openJoining(++joinAttempt);
  }

  /** Ends a retirement, because enough of the new executors hold the state. */
  public void onStateTransferred() throws IOException {
    process.markRetired();
    state = LifecycleState.RETIRED;
  }

  /**
   * Stops for a recovery, because the peers can do without this replica or it has waited long
   * enough.
   */
  public void onMayRecover() throws IOException {
    boolean isRestarted;
    try {
      process.closeMode();
    } finally {
      // Even after a failure, the watchdog must not wait on, and the next start must be a recovery.
      isRestarted = process.markStoppedForRecovery();
    }
    if (isRestarted) {
      state = LifecycleState.AWAITING_RESTART;
    } else {
      start();
    }
  }

  /**
   * Opens the state that fits the replica now. If that fails and there is a remedy, it chooses
   * again. The loop ends, because a state is repaired at most three times an hour, and a recovery
   * reopens once and gives up at most four logs.
   */
  private void open() throws IOException {
    while (true) {
      state = chooseState();
      try {
        openMode();
        return;
      } catch (RuntimeException failure) {
        if (isBeingReplaced(FailureKind.of(failure))) {
          process.closeMode();
          process.onFailureSurvived(failure);
          beginJoining();
          return;
        }
        apply(remedyFor(FailureKind.of(failure)), failure);
      }
    }
  }

  private void beginJoining() throws IOException {
    state = LifecycleState.JOINING;
    joinAttempt = 0;
    process.openJoining(0);
  }

  /**
   * Returns the state that the replica's keys call for, after putting into use what the epoch
   * names.
   */
  private LifecycleState chooseState() throws IOException {
    Membership before = process.membership();
    if (!mustReclaimId(before) && before.isMember()) {
      process.promoteStaged(before.startsWithEmptyLog());
    }
    // Staged keys are checked in full only once they are in use, so they may turn out damaged now.
    Membership keys = process.membership();
    if (mustReclaimId(keys)) {
      recoveries.onKeysMissing();
      return LifecycleState.REJOINING;
    }
    if (keys.isMember()) {
      return recoveries.mustRejoin(keys.epochs().current())
          ? LifecycleState.REJOINING
          : LifecycleState.MEMBER;
    }
    if (keys.isRetiring()) {
      return LifecycleState.RETIRING;
    }
    if (keys.hasStagedKeys()) {
      return LifecycleState.JOINING;
    }
    // A replica whose keys no epoch has ever named fails as it opens, with an error about its keys.
    return keys.isFormerMember() ? LifecycleState.REMOVED : LifecycleState.MEMBER;
  }

  private boolean mustReclaimId(Membership keys) {
    return recoveries.isRunning() && keys.mayReclaimId();
  }

  private void openMode() throws IOException {
    switch (state) {
      case MEMBER -> {
        Replica replica = process.openMember();
        if (recoveries.needsFreshKeys()) {
          recoveries.onFreshKeys(process.requestKeyRenewal());
        } else {
          recoveries.scrubIfRunning(replica, process.membership().epochs().current());
        }
      }
      case REJOINING -> recoveries.onFreshKeys(process.openRejoining());
      case JOINING -> beginJoining();
      case RETIRING -> process.openRetiring();
      case STARTING, RETIRED, REMOVED, AWAITING_RESTART -> {}
    }
  }

  /**
   * Returns the remedy for a failure of the open mode.
   *
   * <p>Only a recovery gives up a log by itself, and only for a failure that may come from the
   * stored data, which an intruder may have written. Forged data with right checksums can cause any
   * exception, at any time, but it causes that exception again at each attempt. So a recovery's
   * first unexpected exception only reopens the data. Any later one costs the log, whether or not
   * it is the same exception.
   */
  private Remedy remedyFor(FailureKind kind) {
    boolean distrustsData = state == LifecycleState.MEMBER && recoveries.isRunning();
    return switch (kind) {
      case DAMAGED_STATE -> Remedy.REPAIR_STATE;
      case LOST_LOG, FOREIGN_STATE -> distrustsData ? Remedy.REJOIN : Remedy.STOP;
      case UNEXPECTED -> {
        if (!distrustsData) {
          yield Remedy.STOP;
        }
        yield recoveries.hasReopened() ? Remedy.REJOIN : Remedy.REOPEN;
      }
      case COUNTER_REFUSED, OPERATIONAL -> Remedy.STOP;
    };
  }

  /**
   * Returns whether a failure to open means that the replica is about to be replaced. An operator
   * who replaces a lost log or counter stages new keys and starts the replica, which must then stay
   * up for the admin's change.
   */
  private boolean isBeingReplaced(FailureKind kind) {
    return state == LifecycleState.MEMBER
        && !recoveries.isRunning()
        && (kind == FailureKind.LOST_LOG || kind == FailureKind.COUNTER_REFUSED)
        && process.membership().hasStagedKeys();
  }

  /** Closes the failed mode and applies a remedy, after which a state must be chosen again. */
  private void apply(Remedy remedy, RuntimeException failure) throws IOException {
    if (remedy == Remedy.STOP) {
      throw failure;
    }
    process.closeMode();
    if (remedy == Remedy.REPAIR_STATE) {
      recoveries.onDamage((StateDamageException) failure);
      repairState((StateDamageException) failure);
      return;
    }
    process.onFailureSurvived(failure);
    if (remedy == Remedy.REOPEN) {
      recoveries.onReopened();
    } else if (recoveries.onLogGivenUp(process.membership().epochs().current(), failure)) {
      repairState(new StateDamageException("the replica fails with an empty log too"));
    }
  }

  /**
   * Removes the damage from the state, so that a state transfer fetches what is then missing. Wrong
   * entries are deleted in place if they are known, and otherwise the whole state is set aside.
   *
   * @throws FatalException at the fourth repair within an hour, which suggests faulty hardware
   */
  private void repairState(StateDamageException damage) throws IOException {
    process.onStateDamaged(damage);
    long now = clock.elapsedMillis();
    repairTimes.removeIf(time -> time < now - HOUR_MILLIS);
    if (repairTimes.size() == REPAIRS_PER_HOUR) {
      throw new FatalException(damage.getMessage() + ", again after " + REPAIRS_PER_HOUR
          + " repairs within an hour. Check the disk and the memory, and start the replica again");
    }
    repairTimes.add(now);
    if (damage.keys().isEmpty() || !process.deleteWrongEntries(damage)) {
      process.setStateAside(damage);
    }
  }
}
