package dev.tagma.internal.sim.cluster;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.PublicKeys;
import dev.tagma.internal.epoch.EpochChain;
import dev.tagma.internal.link.RekeyClient;
import dev.tagma.internal.replica.Replica;
import dev.tagma.internal.replica.env.ProactiveRecovery;
import dev.tagma.internal.replica.peer.RecoveryPhase;
import dev.tagma.internal.sim.network.MachineCredentials;
import dev.tagma.internal.text.Text;
import dev.tagma.internal.time.Clock;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * The proactive recoveries of one simulated machine, which take the same steps as in the real
 * replica server.
 */
public final class SimRecovery {
  private final Simulation sim;
  private final MachineCredentials credentials;
  /**
   * The keys that were made for requests to rejoin. An epoch that names such keys begins with an
   * empty log.
   */
  private final Set<PublicKeys> rejoinKeys = new HashSet<>();

  private final List<String> reports = new ArrayList<>();
  private boolean due;
  /**
   * Whether the machine was faulty before this recovery, so that its log and its state may be an
   * intruder's.
   */
  private boolean suspect;

  private @Nullable ProactiveRecovery running;

  SimRecovery(Simulation sim, MachineCredentials credentials) {
    this.sim = sim;
    this.credentials = credentials;
  }

  /**
   * Returns whether a recovery has begun and not ended. Until it ends, every start of the process
   * is a recovery.
   */
  public boolean isDue() {
    return due;
  }

  /** Returns the report of each recovery that has ended. */
  public List<String> reports() {
    return List.copyOf(reports);
  }

  /**
   * Returns whether the machine has ever asked to rejoin, because it gave up its log or lacked the
   * keys of its replica id.
   */
  public boolean hasAskedToRejoin() {
    return !rejoinKeys.isEmpty();
  }

  /**
   * Makes every start a recovery until one ends.
   *
   * @param isSuspect whether the machine was faulty. If it was not, it has no reason to fail during
   *     the recovery, so such a failure still fails the run
   */
  public void markDue(boolean isSuspect) {
    due = true;
    suspect |= isSuspect;
  }

  void onProcessStart(Clock clock) {
    running = due ? new ProactiveRecovery(credentials.id(), clock, 0) : null;
  }

  /**
   * Returns whether the machine is recovering and may ask for its replica id back, although the
   * latest epoch names keys that it does not have.
   */
  boolean mayReclaimId(EpochChain epochs) {
    return due
        && !credentials.isMemberOf(epochs.current())
        && ProactiveRecovery.mayReclaimReplicaId(
            epochs, credentials.id(), credentials.lastEpochAsMember(epochs));
  }

  /** Returns whether the process must only ask to rejoin, instead of running a replica. */
  boolean mustRejoin(EpochChain epochs) {
    boolean isMember = credentials.isMemberOf(epochs.current());
    return running != null
        && (isMember || mayReclaimId(epochs))
        && running.phase(epochs.current(), isMember) == RecoveryPhase.PETITIONING;
  }

  boolean areRejoinKeys(PublicKeys keys) {
    return rejoinKeys.contains(keys);
  }

  PublicKeys makeKeys(boolean forRejoin) {
    PublicKeys keys = sim.keys().newKeys();
    credentials.add(keys);
    requireNonNull(running).onFreshKeys(keys);
    if (forRejoin) {
      rejoinKeys.add(keys);
    }
    return keys;
  }

  /**
   * Takes the next step of a running recovery once the replica is open. If the epoch names the
   * fresh keys, that is the scrub which ends the recovery. Otherwise it is the key renewal.
   */
  void onOpened(
      ClusterConfig cluster, Replica replica, Function<PublicKeys, RekeyClient> rekeyClients) {
    ProactiveRecovery current = running;
    if (current != null && current.phase(cluster, true) == RecoveryPhase.AUDITING) {
      replica.scrub(scrub -> {
        reports.add(current.report(cluster, scrub.entries(), scrub.bytes()));
        due = false;
        suspect = false;
        running = null;
      });
    } else if (current != null) {
      PublicKeys fresh = makeKeys(false);
      replica.renewKeys(fresh, rekeyClients.apply(fresh));
    }
  }

  /**
   * Reports a failure of the replica to the running recovery. Returns true if an intruder may have
   * caused the failure, and the recovery goes on without the log.
   */
  boolean continuesAfter(ClusterConfig cluster, RuntimeException failure) {
    return running != null
        && suspect
        && ProactiveRecovery.mayBeCausedByIntruder(failure)
        && running.onFailure(cluster, Text.reason(failure));
  }

  Optional<ProactiveRecovery> running() {
    return Optional.ofNullable(running);
  }
}
