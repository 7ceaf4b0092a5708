package dev.tagma.internal.lifecycle;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.PublicKeys;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.error.FatalException;
import dev.tagma.internal.replica.Replica;
import dev.tagma.internal.replica.env.RecoveryStatus;
import dev.tagma.internal.replica.peer.AdminMessage;
import dev.tagma.internal.replica.peer.RecoveryPhase;
import dev.tagma.internal.store.StateDamageException;
import dev.tagma.internal.text.Text;
import dev.tagma.internal.time.Clock;
import java.io.IOException;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.slf4j.event.Level;

/**
 * Takes a replica's process through its proactive recoveries, for the {@link ReplicaLifecycle}. It
 * notices when one is due, waits for the peers' permission, follows the phases, and stores the
 * report. Thread-safe.
 *
 * <p>See section 5.2.3 of the PBFT paper (Castro and Liskov, 2002). Unlike in the paper, fresh keys
 * take effect through a new epoch, whose closing checkpoint replaces the paper's estimation
 * protocol.
 */
public final class RecoveryDriver implements RecoveryStatus {
  /** How often {@link #poll} is to be called. */
  public static final long POLL_MILLIS = 250;

  private static final Logger LOG = LoggerFactory.getLogger(RecoveryDriver.class);

  /** Is told when a recovery begins or ends. */
  public interface Listener {
    /**
     * Reports the present status.
     *
     * @param lastEndedMillis when the last recovery ended, in milliseconds since 1970, or 0
     */
    void onRecovery(boolean isRunning, long lastEndedMillis);
  }

  private final ReplicaId self;
  private final RecoveryStorage storage;
  private final Clock clock;
  private final Listener listener;

  /** The recovery in progress, from the restart to the report, or null if there is none. */
  private volatile @Nullable ProactiveRecovery recovery;

  private volatile RecoveryStorage.LastRecovery lastRecovery;
  private volatile RecoveryPhase phase = RecoveryPhase.NONE;

  /** Whether an admin has requested a recovery that has not ended yet. */
  private boolean adminHasAsked;

  /** When the replica began to wait for its peers' permission to stop, in elapsed milliseconds. */
  private long waitingSince;

  public RecoveryDriver(ReplicaId self, RecoveryStorage storage, Clock clock, Listener listener) {
    this.self = self;
    this.storage = storage;
    this.clock = clock;
    this.listener = listener;
    lastRecovery = storage.last();
    listener.onRecovery(false, lastRecovery.endedMillis());
  }

  /**
   * Checks whether a recovery is due, and if so has the replica ask its peers for permission to
   * stop. The replica waits for them for at most {@code maxWaitMillis} in all, which goes on
   * counting across epochs. It then steps down if it is the primary, and runs {@code stop}.
   *
   * <p>Staggering the recoveries keeps a quorum available (PBFT paper, section 5.2.4). The paper
   * does that by the watchdogs' timing alone.
   */
  public synchronized void poll(Replica replica, long maxWaitMillis, Runnable stop) {
    if (phase == RecoveryPhase.NONE && (adminHasAsked || storage.isDue())) {
      LOG.info("{} is to recover, and waits until the other replicas can do without it", self);
      phase = RecoveryPhase.WAITING;
      waitingSince = clock.elapsedMillis();
    }
    if (phase == RecoveryPhase.WAITING) {
      replica.scheduleRecovery(waitingSince + maxWaitMillis - clock.elapsedMillis(), stop);
    }
  }

  @Override
  public boolean isRunning() {
    return recovery != null;
  }

  /**
   * {@inheritDoc} A request to begin counts only if it names the end time of the last recovery, so
   * that a resent request does not start a second recovery.
   */
  @Override
  public synchronized AdminMessage.RecoveryState onAsked(AdminMessage.AskRecovery question) {
    adminHasAsked |= question.begin() && question.after() == lastRecovery.endedMillis();
    return new AdminMessage.RecoveryState(phase, lastRecovery.endedMillis(), lastRecovery.report());
  }

  @Override
  public void onFetched(long bytesFromPeers) {
    running().ifPresent(current -> current.addFetchedBytes(bytesFromPeers));
  }

  @Override
  public void onStateDiverged() {
    running()
        .ifPresent(
            current -> current.addFinding("its state was not the one that the cluster agreed on"));
  }

  /**
   * Begins a recovery if one is due. It must be called before the {@link ReplicaProcess} opens a
   * mode, because a recovery affects which mode is chosen.
   */
  void beginIfDue() throws IOException {
    if (storage.isDue()) {
      LOG.info("{} begins a proactive recovery", self);
      recovery = new ProactiveRecovery(self, clock, storage.downtimeMillis());
      phase = RecoveryPhase.RENEWING;
      listener.onRecovery(true, lastRecovery.endedMillis());
    }
  }

  /**
   * Notes that the running recovery must rejoin, because the epoch names keys that the replica
   * lacks.
   */
  void onKeysMissing() {
    requireNonNull(recovery)
        .addFinding("an epoch gave its replica id to keys that it does not have");
    phase = RecoveryPhase.PETITIONING;
  }

  /**
   * Moves any running recovery to its phase in an epoch that names the replica's keys, and returns
   * whether the replica must rejoin, because its log has failed under those keys.
   */
  boolean mustRejoin(ClusterConfig cluster) {
    running().ifPresent(current -> phase = current.phaseIn(cluster));
    return phase == RecoveryPhase.PETITIONING;
  }

  /**
   * Returns whether a recovery is running under keys from before its restart. It makes fresh keys
   * in each epoch, because a Byzantine replica could have had the public keys of the last attempt
   * named as its own, and no two members may share a key.
   */
  boolean needsFreshKeys() {
    return phase == RecoveryPhase.RENEWING;
  }

  void onFreshKeys(PublicKeys keys) {
    requireNonNull(recovery).onFreshKeys(keys);
  }

  /**
   * Starts the scrub that ends the running recovery, if there is one. The epoch must name its fresh
   * keys.
   */
  void scrubIfRunning(Replica replica, ClusterConfig cluster) {
    running()
        .ifPresent(current -> replica.scrub(
            scrub -> finish(current, current.report(cluster, scrub.entries(), scrub.bytes()))));
  }

  /**
   * Returns whether the running recovery has already opened its data again after an unexpected
   * exception.
   */
  boolean hasReopened() {
    return running().filter(ProactiveRecovery::hasReopened).isPresent();
  }

  void onReopened() {
    running().ifPresent(ProactiveRecovery::onReopened);
  }

  void onDamage(StateDamageException damage) {
    running().ifPresent(current -> current.addFinding(Text.reason(damage)));
  }

  /**
   * Notes that the running recovery gives up the log, and returns whether it must give up the state
   * too, because the replica has also failed with an empty log.
   *
   * @throws FatalException if the recovery has ended meanwhile, or has failed too often
   */
  boolean onLogGivenUp(ClusterConfig cluster, RuntimeException failure) {
    ProactiveRecovery current = running()
        .orElseThrow(() -> new FatalException(
            "it failed as its recovery ended: " + Text.reason(failure), failure));
    if (!current.onLogFailed(cluster)) {
      throw new FatalException(
          "its recovery has failed again and again, last because " + Text.reason(failure), failure);
    }
    LOG.error("{} gives up its log, and asks for a fresh start", self);
    return current.suspectsState();
  }

  private Optional<ProactiveRecovery> running() {
    return Optional.ofNullable(recovery);
  }

  /** Ends a recovery: prints and stores its report, and clears the request for it. */
  private synchronized void finish(ProactiveRecovery ended, String report) {
    RecoveryStorage.LastRecovery now = new RecoveryStorage.LastRecovery(clock.wallMillis(), report);
    LOG.atLevel(ended.hasFindings() ? Level.WARN : Level.INFO).log("{}", report);
    try {
      storage.finish(now);
    } catch (IOException e) {
      throw new FatalException("its folder cannot be written: " + Text.reason(e), e);
    }
    lastRecovery = now;
    recovery = null;
    adminHasAsked = false;
    phase = RecoveryPhase.NONE;
    listener.onRecovery(false, now.endedMillis());
  }
}
