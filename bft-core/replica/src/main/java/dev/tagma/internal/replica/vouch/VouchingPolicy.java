package dev.tagma.internal.replica.vouch;

import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.replica.env.ReplicaListener;
import dev.tagma.internal.replica.env.VouchingThresholds;
import dev.tagma.internal.time.Clock;
import java.util.concurrent.atomic.AtomicInteger;

/**
 * Decides when the primary uses vouching, which saves signature checks but adds a round trip to the
 * backups. It starts when many envelopes wait for the verifiers, and stops when there are too few
 * for a list.
 *
 * <p>It also keeps a balance of time. Each list adds {@code 4 * vouched envelopes * time of a
 * signature check}, and takes away the time that it waited for answers. For example, 40 envelopes
 * at 50 microseconds make up for a wait of 8 ms. If the balance falls below -100 ms, as with
 * distant backups or bad MACs, vouching pauses for a time that doubles from 200 ms up to 30 s.
 *
 * <p>An <i>extra wait</i> is a list's wait for the last f backups. It helps if a backup that
 * refuses has answered first. But a faulty client and a silent backup could cause one for every
 * second list, and keep the balance up with the lists between. So extra waits have a limit of their
 * own.
 *
 * <p>Methods run on the ordering stage, unless they are thread-safe.
 */
public final class VouchingPolicy {
  /**
   * How many times its own duration a saved signature check is worth. The primary and then each
   * backup would make the check, on cores that the other stages need too.
   */
  private static final long CHECK_WEIGHT = 4;

  /** The most that the balance may be above or below zero. */
  private static final long BALANCE_MICROS = 100_000;

  private static final long MIN_PAUSE_MILLIS = 200;
  private static final long MAX_PAUSE_MILLIS = 30_000;

  /** An extra wait up to this long has no consequence. */
  private static final long FREE_EXTRA_WAIT_MICROS = 2_000;

  /** After a longer extra wait, there is none for this many times the excess. */
  private static final long EXTRA_WAIT_FACTOR = 16;

  /** After this many lists without a pause, the next pause is the shortest again. */
  private static final int LISTS_TO_RESET_PAUSE = 256;

  /** Vouching stops once no list has been sent for this long. */
  private static final long IDLE_MILLIS = 100;

  /** A longer signature check counts as this long, so that one stall hardly moves the average. */
  private static final long MAX_CHECK_MICROS = 5_000;

  private static final int CHECKS_IN_MEAN = 256;

  private final VouchingThresholds thresholds;
  private final Clock clock;
  private final ReplicaListener listener;
  private final AtomicInteger waitingEnvelopes = new AtomicInteger();

  /** Whether this replica is the primary, and vouching is not paused. */
  private volatile boolean isAllowed;

  /** Until this time, the verifiers leave the signatures of envelopes with MACs unchecked. */
  private volatile long onUntilMillis;

  /** A moving average of how long a signature check takes, including waits for a core. */
  private double checkMicros;

  private int mostHeld;
  private int mostHeldInLastTick;
  private long balanceMicros;
  private long pausedUntilMillis;
  private long nextPauseMillis = MIN_PAUSE_MILLIS;
  private long listsSincePause;
  private long noExtraWaitUntilMicros = Long.MIN_VALUE;

  public VouchingPolicy(VouchingThresholds thresholds, Clock clock, ReplicaListener listener) {
    this.thresholds = thresholds;
    this.clock = clock;
    this.listener = listener;
  }

  /** Counts envelopes that start (1) or stop (-1) waiting for a verifier. Thread-safe. */
  public void addWaiting(int change) {
    waitingEnvelopes.addAndGet(change);
  }

  /**
   * Returns whether a verifier should leave the signature of the envelope in its hands unchecked.
   * That starts vouching if enough others are waiting. Thread-safe.
   */
  public boolean wantsEnvelope() {
    if (!isAllowed) {
      return false;
    }
    long now = clock.elapsedMillis();
    if (now >= onUntilMillis && waitingEnvelopes.get() + 1 >= thresholds.waitingEnvelopes()) {
      onUntilMillis = now + IDLE_MILLIS;
    }
    return now < onUntilMillis;
  }

  /** Runs {@link Envelope#authenticate}, and records how long it took. Thread-safe. */
  public void checkSignature(Envelope envelope, Keyring keyring) {
    long start = clock.elapsedMicros();
    envelope.authenticate(keyring);
    long micros = Math.min(clock.elapsedMicros() - start, MAX_CHECK_MICROS);
    synchronized (this) {
      checkMicros += (micros - checkMicros) / CHECKS_IN_MEAN;
    }
  }

  boolean isAllowed() {
    return isAllowed;
  }

  int shortestList() {
    return thresholds.shortestList();
  }

  /**
   * Returns how long a list should be: half of the most envelopes that the primary has held at once
   * in this tick or the last. Callers that wait then travel in about two groups. Each list becomes
   * a batch, with its own syncs and messages on every replica, so many short lists would cost most
   * of what vouching saves.
   *
   * @param held how many envelopes the primary holds now that have not been executed
   */
  int wantedList(int held) {
    mostHeld = Math.max(mostHeld, held);
    int half = Math.max(mostHeld, mostHeldInLastTick) / 2;
    return Math.min(Math.max(shortestList(), half), Limits.VOUCH_LIST_ENVELOPES);
  }

  void onTick(boolean isPrimary) {
    mostHeldInLastTick = mostHeld;
    mostHeld = 0;
    isAllowed = isPrimary && clock.elapsedMillis() >= pausedUntilMillis;
  }

  void onListSent() {
    onUntilMillis = clock.elapsedMillis() + IDLE_MILLIS;
  }

  boolean allowsExtraWait() {
    return clock.elapsedMicros() >= noExtraWaitUntilMicros;
  }

  void onExtraWait(long micros) {
    if (micros > FREE_EXTRA_WAIT_MICROS) {
      noExtraWaitUntilMicros =
          clock.elapsedMicros() + EXTRA_WAIT_FACTOR * (micros - FREE_EXTRA_WAIT_MICROS);
    }
  }

  void onListEnded(int vouched, int refused, long waitedMicros) {
    listener.onVouchList(vouched, refused);
    long savedMicros = CHECK_WEIGHT * vouched * checkMicros();
    balanceMicros = Math.min(balanceMicros + savedMicros - waitedMicros, BALANCE_MICROS);
    if (++listsSincePause == LISTS_TO_RESET_PAUSE) {
      nextPauseMillis = MIN_PAUSE_MILLIS;
    }
    if (balanceMicros < -BALANCE_MICROS) {
      pause();
    }
  }

  private synchronized long checkMicros() {
    return Math.max(thresholds.checkMicros(), (long) checkMicros);
  }

  private void pause() {
    isAllowed = false;
    pausedUntilMillis = clock.elapsedMillis() + nextPauseMillis;
    nextPauseMillis = Math.min(2 * nextPauseMillis, MAX_PAUSE_MILLIS);
    balanceMicros = 0;
    listsSincePause = 0;
    listener.onVouchingPaused();
  }
}
