package dev.tagma.internal.server;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.metrics.Meters;
import dev.tagma.internal.net.Transport;
import dev.tagma.internal.replica.AdminMessage;
import dev.tagma.internal.replica.Recovery;
import dev.tagma.internal.replica.Replica;
import dev.tagma.internal.util.Clock;
import dev.tagma.internal.util.Halt;
import dev.tagma.internal.util.Text;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.slf4j.event.Level;

/** A replica's recoveries, as its process carries them out on its folder. Thread-safe. */
final class Recoverer {
  private static final Logger LOG = LoggerFactory.getLogger(ReplicaServer.class);

  private final RecoveryFiles files;
  private final Restarter restarter;
  private final Meters meters;
  private volatile @Nullable Recovery recovery;
  private volatile RecoveryFiles.Last last;
  private volatile Recovery.Phase phase = Recovery.Phase.NONE;
  private boolean adminHasAsked;
  private long waitsSince;

  Recoverer(Path folder, Restarter restarter, Meters meters) {
    this.restarter = restarter;
    this.meters = meters;
    files = new RecoveryFiles(folder);
    last = files.last();
    meters.onRecovery(false, last.ended());
  }

  /** Begins a recovery, if one is due. No role may be open. */
  void beginIfDue(ReplicaFolder folder) throws IOException {
    if (files.isDue()) {
      LOG.info("{} recovers", folder.id());
      recovery = new Recovery(folder.id(), Clock.SYSTEM, files.awayMillis());
      phase = Recovery.Phase.RENEWING;
      meters.onRecovery(true, last.ended());
    }
  }

  Optional<Recovery> running() {
    return Optional.ofNullable(recovery);
  }

  /**
   * Returns whether it is to ask for a seat whose keys it lacks. One that has never had a seat, and
   * has a counter waiting, is itself a successor.
   */
  boolean reclaims(ReplicaFolder folder) {
    if (recovery == null || folder.hasWholeKeys()) {
      return false;
    }
    Optional<Cluster> held = folder.lastSeated();
    return Recovery.mayReclaim(folder.epochs(), folder.id(), held)
        && (held.isPresent() || !NextFiles.awaitsCounter(folder));
  }

  /** Returns whether the next role is to be a petition. */
  boolean mustPetition(ReplicaFolder folder) {
    Recovery current = recovery;
    boolean reclaims = reclaims(folder);
    if (current != null && (reclaims || folder.isMember())) {
      phase = current.phase(folder.cluster(), !reclaims);
      return phase == Recovery.Phase.PETITIONING;
    }
    return false;
  }

  /** Has a member's pipeline do what the recovery needs next. */
  void onOpened(ReplicaFolder folder, Replica replica, Transport transport) throws IOException {
    Recovery current = recovery;
    if (current != null && phase == Recovery.Phase.AUDITING) {
      replica.audit(audit ->
          finish(current, current.report(folder.cluster(), audit.entries(), audit.bytes())));
    } else if (current != null) {
      KeyFolder fresh = makeKeys(folder, false);
      replica.renew(fresh.publicKeys(), transport.visitor(folder.id(), fresh.tls()));
    }
  }

  /**
   * Makes keys for one epoch only: another replica could have had the last ones named as its own.
   */
  KeyFolder makeKeys(ReplicaFolder folder, boolean afresh) throws IOException {
    KeyFolder keys = NextFiles.addKeys(folder, afresh);
    requireNonNull(recovery).onKeys(keys.publicKeys());
    return keys;
  }

  /** Has a member wait for its turn, if a recovery is due, and then run {@code stop}. */
  synchronized void poll(ReplicaFolder folder, Replica replica, Runnable stop) {
    if (phase == Recovery.Phase.NONE && (adminHasAsked || files.isDue())) {
      LOG.info("{} is to recover, and waits for its turn", folder.id());
      phase = Recovery.Phase.WAITING;
      waitsSince = Clock.SYSTEM.elapsedMillis();
    }
    if (phase == Recovery.Phase.WAITING) {
      replica.leave(
          waitsSince
              + folder.settings().recoveryWaitSeconds() * 1000L
              - Clock.SYSTEM.elapsedMillis(),
          stop);
    }
  }

  /** Records that the pipeline has stopped, and returns whether the process is to end. */
  boolean onStopped() throws IOException {
    boolean ends =
        restarter == Restarter.SUPERVISOR || (restarter == Restarter.WATCHDOG && files.isDue());
    files.markStopped();
    return ends;
  }

  synchronized AdminMessage.RecoveryState onAsked(AdminMessage.AskRecovery question) {
    adminHasAsked |= question.begin() && question.after() == last.ended();
    return new AdminMessage.RecoveryState(phase, last.ended(), last.report());
  }

  /** Returns whether a failure is one for which this recovery gives up the log. */
  boolean blamesData(Throwable failure) {
    return recovery != null && Recovery.mayBeAnIntruders(failure);
  }

  /** Takes such a failure, and returns whether the state is to be given up with the log. */
  boolean onFailure(ReplicaFolder folder, Throwable failure) {
    Recovery current = requireNonNull(recovery);
    if (!current.onFailure(folder.cluster(), Text.reason(failure))) {
      throw new Halt(
          "its recovery has failed again and again, last because " + Text.reason(failure), failure);
    }
    return current.suspectsState();
  }

  private synchronized void finish(Recovery ended, String report) {
    RecoveryFiles.Last now = new RecoveryFiles.Last(Clock.SYSTEM.wallMillis(), report);
    LOG.atLevel(ended.hasFindings() ? Level.WARN : Level.INFO).log("{}", report);
    try {
      files.finish(now);
    } catch (IOException e) {
      throw new Halt("its folder cannot be written: " + Text.reason(e), e);
    }
    last = now;
    recovery = null;
    adminHasAsked = false;
    phase = Recovery.Phase.NONE;
    meters.onRecovery(false, now.ended());
  }
}
