package dev.tagma.internal.server;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.error.FatalException;
import dev.tagma.internal.metrics.ReplicaMetrics;
import dev.tagma.internal.net.Transport;
import dev.tagma.internal.replica.Replica;
import dev.tagma.internal.replica.env.ProactiveRecovery;
import dev.tagma.internal.replica.peer.AdminMessage;
import dev.tagma.internal.replica.peer.RecoveryPhase;
import dev.tagma.internal.server.folder.RecoveryFiles;
import dev.tagma.internal.server.folder.ReplicaFolder;
import dev.tagma.internal.server.folder.StagedFiles;
import dev.tagma.internal.text.Text;
import dev.tagma.internal.time.Clock;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.slf4j.event.Level;

/**
 * Drives the proactive recoveries of a replica's process. It notices when a recovery is due, stages
 * fresh keys, tells {@link ReplicaServer} which mode to open, and writes the report. Thread-safe.
 *
 * <p>See section 5.2.3 of the PBFT paper (Castro and Liskov, 2002). Unlike in the paper, fresh keys
 * take effect through a new epoch, whose closing checkpoint replaces the paper's estimation
 * protocol.
 */
final class RecoveryDriver {
  private static final Logger LOG = LoggerFactory.getLogger(RecoveryDriver.class);

  private final RecoveryFiles files;
  private final RestartPolicy restartPolicy;
  private final ReplicaMetrics metrics;
  /** The recovery in progress, from the restart to the report, or null if there is none. */
  private volatile @Nullable ProactiveRecovery recovery;

  private volatile RecoveryFiles.LastRecovery lastRecovery;
  private volatile RecoveryPhase phase = RecoveryPhase.NONE;
  /** Whether an admin has requested a recovery that has not ended yet. */
  private boolean adminHasAsked;
  /** When the replica began to wait for its peers' permission to stop, in elapsed milliseconds. */
  private long waitingSince;

  RecoveryDriver(Path folder, RestartPolicy restartPolicy, ReplicaMetrics metrics) {
    this.restartPolicy = restartPolicy;
    this.metrics = metrics;
    files = new RecoveryFiles(folder);
    lastRecovery = files.last();
    metrics.onRecovery(false, lastRecovery.endedMillis());
  }

  /** Begins a recovery if the replica's folder says that one is due. No mode may be open. */
  void beginIfDue(ReplicaFolder folder) throws IOException {
    if (files.isDue()) {
      LOG.info("{} begins a proactive recovery", folder.id());
      recovery = new ProactiveRecovery(folder.id(), Clock.SYSTEM, files.downtimeMillis());
      phase = RecoveryPhase.RENEWING;
      metrics.onRecovery(true, lastRecovery.endedMillis());
    }
  }

  Optional<ProactiveRecovery> currentRecovery() {
    return Optional.ofNullable(recovery);
  }

  /**
   * Returns whether a recovering replica that lacks the keys which the epoch names should ask for
   * its replica id back. It should not if it has never been a member and has a staged counter,
   * because it is then a new replica that waits for an admin to add it.
   */
  boolean shouldReclaimId(ReplicaFolder folder) {
    if (recovery == null || folder.hasIntactMemberKeys()) {
      return false;
    }
    Optional<ClusterConfig> lastAsMember = folder.lastConfigAsMember();
    return ProactiveRecovery.mayReclaimReplicaId(folder.epochs(), folder.id(), lastAsMember)
        && (lastAsMember.isPresent() || !StagedFiles.hasUnpinnedCounter(folder));
  }

  /**
   * Updates the recovery's phase for the current epoch, and returns whether the replica must open
   * in {@link RejoinMode}.
   */
  boolean mustRejoin(ReplicaFolder folder) {
    ProactiveRecovery current = recovery;
    boolean shouldReclaimId = shouldReclaimId(folder);
    if (current != null && (shouldReclaimId || folder.isMember())) {
      phase = current.phase(folder.cluster(), !shouldReclaimId);
      return phase == RecoveryPhase.PETITIONING;
    }
    return false;
  }

  /**
   * Takes the next step of any recovery in progress, once the replica has opened as a member. If
   * the epoch names the recovery's fresh keys, that step is the scrub of the state. Otherwise it is
   * a key renewal.
   */
  void onOpened(ReplicaFolder folder, Replica replica, Transport transport) throws IOException {
    ProactiveRecovery current = recovery;
    if (current != null && phase == RecoveryPhase.AUDITING) {
      replica.scrub(scrub ->
          finish(current, current.report(folder.cluster(), scrub.entries(), scrub.bytes())));
    } else if (current != null) {
      KeyFolder fresh = makeKeys(folder, false);
      replica.renewKeys(fresh.publicKeys(), transport.rekeyClient(folder.id(), fresh.tls()));
    }
  }

  /**
   * Generates and stages fresh keys. They are offered in one epoch only, because a Byzantine
   * replica could have had the public keys from the last attempt named as its own, and no two
   * members may share a key.
   */
  KeyFolder makeKeys(ReplicaFolder folder, boolean restartsStream) throws IOException {
    KeyFolder keys = StagedFiles.addKeys(folder, restartsStream);
    requireNonNull(recovery).onFreshKeys(keys.publicKeys());
    return keys;
  }

  /**
   * Checks whether a recovery is due, and if so has the replica ask its peers for permission to
   * stop. The replica runs {@code stop} once they agree, or after {@code recovery-wait-seconds}.
   * Called periodically while the replica is a member.
   *
   * <p>Staggering the recoveries keeps a quorum available (PBFT paper, section 5.2.4). The paper
   * does that by the watchdogs' timing alone.
   */
  synchronized void poll(ReplicaFolder folder, Replica replica, Runnable stop) {
    if (phase == RecoveryPhase.NONE && (adminHasAsked || files.isDue())) {
      LOG.info(
          "{} is to recover, and waits until the other replicas can do without it", folder.id());
      phase = RecoveryPhase.WAITING;
      waitingSince = Clock.SYSTEM.elapsedMillis();
    }
    if (phase == RecoveryPhase.WAITING) {
      replica.scheduleRecovery(
          waitingSince
              + folder.settings().recoveryWaitSeconds() * 1000L
              - Clock.SYSTEM.elapsedMillis(),
          stop);
    }
  }

  /**
   * Records that the replica has stopped in order to recover. Returns true if the process should
   * exit, because something will restart it, and false if the recovery should run within this
   * process.
   */
  boolean onStopped() throws IOException {
    boolean exits = restartPolicy == RestartPolicy.SUPERVISOR
        || (restartPolicy == RestartPolicy.WATCHDOG && files.isDue());
    files.markStopped();
    return exits;
  }

  /**
   * Answers an admin's question about recovery. A request to begin counts only if it names the end
   * time of the last recovery, so that a resent request does not start a second recovery.
   */
  synchronized AdminMessage.RecoveryState onAsked(AdminMessage.AskRecovery question) {
    adminHasAsked |= question.begin() && question.after() == lastRecovery.endedMillis();
    return new AdminMessage.RecoveryState(phase, lastRecovery.endedMillis(), lastRecovery.report());
  }

  /**
   * Returns whether a recovery is in progress and a failure may come from an intruder's changes to
   * the log or the state. The replica then abandons its log instead of stopping.
   */
  boolean shouldAbandonLog(Throwable failure) {
    return recovery != null && ProactiveRecovery.mayBeCausedByIntruder(failure);
  }

  /**
   * Records a failure for which {@link #shouldAbandonLog} holds, and returns whether the state must
   * be abandoned as well as the log.
   *
   * @throws FatalException if this recovery has failed too often
   */
  boolean onFailure(ReplicaFolder folder, Throwable failure) {
    ProactiveRecovery current = requireNonNull(recovery);
    if (!current.onFailure(folder.cluster(), Text.reason(failure))) {
      throw new FatalException(
          "its recovery has failed again and again, last because " + Text.reason(failure), failure);
    }
    return current.suspectsState();
  }

  /** Ends a recovery: prints and stores its report, and clears the request for it. */
  private synchronized void finish(ProactiveRecovery ended, String report) {
    RecoveryFiles.LastRecovery now =
        new RecoveryFiles.LastRecovery(Clock.SYSTEM.wallMillis(), report);
    LOG.atLevel(ended.hasFindings() ? Level.WARN : Level.INFO).log("{}", report);
    try {
      files.finish(now);
    } catch (IOException e) {
      throw new FatalException("its folder cannot be written: " + Text.reason(e), e);
    }
    lastRecovery = now;
    recovery = null;
    adminHasAsked = false;
    phase = RecoveryPhase.NONE;
    metrics.onRecovery(false, now.endedMillis());
  }
}
