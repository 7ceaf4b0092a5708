package dev.tagma.internal.replica.env;

import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.PublicKeys;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.epoch.EpochChain;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.error.FatalException;
import dev.tagma.internal.log.Log;
import dev.tagma.internal.replica.peer.RecoveryPhase;
import dev.tagma.internal.state.StoredState;
import dev.tagma.internal.store.StateDamageException;
import dev.tagma.internal.text.Text;
import dev.tagma.internal.time.Clock;
import dev.tagma.internal.usig.daemon.CounterRefusedException;
import java.io.UncheckedIOException;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;

/**
 * The progress of one proactive recovery, from the replica's restart to its report. It outlives
 * changes of epoch and repairs of the state, and tells the code that runs the replica which phase
 * comes next. Thread-safe.
 *
 * <p>See section 5.2.3 of the PBFT paper (Castro and Liskov, 2002). Here the fresh keys take effect
 * through a new epoch, whose start replaces the paper's estimation protocol and recovery point.
 */
public final class ProactiveRecovery {
  private static final int MAX_FAILURES = 4;

  private final ReplicaId self;
  private final Clock clock;
  private final long begunAt;
  /** The keys that have been made since the restart. */
  private final Set<PublicKeys> keysSinceRestart = new HashSet<>();
  /** What this recovery has found wrong, as phrases for its report. */
  private final Set<String> findings = new LinkedHashSet<>();

  /**
   * The keys that the configuration named for this replica when its log last failed, or null. The
   * replica cannot take part until an epoch names other keys.
   */
  private @Nullable PublicKeys keysOfFailedLog;

  private int failures;
  private long fetchedBytes;

  /**
   * Begins a recovery.
   *
   * @param awayMillis how long ago the replica stopped, which counts towards the recovery's
   *     duration
   */
  public ProactiveRecovery(ReplicaId self, Clock clock, long awayMillis) {
    this.self = self;
    this.clock = clock;
    begunAt = clock.elapsedMillis() - awayMillis;
  }

  /**
   * Returns whether a failure may come from an intruder's changes to the log or the state. A
   * failure that tells the operator what to repair, such as an error of the configuration, the
   * counter or the disk, does not count: a correct replica must not give up its log over it.
   */
  public static boolean mayBeCausedByIntruder(Throwable failure) {
    boolean isForOperator = failure instanceof FatalException
        || failure instanceof CounterRefusedException
        || failure instanceof ConfigException
        || failure instanceof UncheckedIOException;
    return failure instanceof Log.LogLostException
        || failure instanceof StoredState.ConfigMismatchException
        || (failure instanceof RuntimeException && !isForOperator);
  }

  /**
   * Returns whether a replica may ask for its replica id back, when it lacks the keys that the
   * configuration names for that id. It must not compete with a replacement that an admin has
   * installed. A replacement has another counter or another address, whereas a key renewal changes
   * neither.
   *
   * @param lastOwnConfig the last configuration that named keys which this replica has, or nothing
   *     if it has no such keys left
   */
  public static boolean mayReclaimReplicaId(
      EpochChain epochs, ReplicaId self, Optional<ClusterConfig> lastOwnConfig) {
    return epochs.current().allowsRekeyConnectionsFrom(self)
        && lastOwnConfig
            .map(last ->
                epochs.current().hasSameCounter(self, last) && !epochs.hasMoved(self, last.epoch()))
            .orElse(true);
  }

  /**
   * Returns the phase that this recovery is in under a configuration.
   *
   * @param hasConfiguredKeys whether this replica has the keys that the configuration names for it
   */
  public synchronized RecoveryPhase phase(ClusterConfig cluster, boolean hasConfiguredKeys) {
    PublicKeys configuredKeys = cluster.member(self).keys();
    if (!hasConfiguredKeys) {
      findings.add("an epoch gave its replica id to keys that it does not have");
    }
    return !hasConfiguredKeys || configuredKeys.equals(keysOfFailedLog)
        ? RecoveryPhase.PETITIONING
        : keysSinceRestart.contains(configuredKeys)
            ? RecoveryPhase.AUDITING
            : RecoveryPhase.RENEWING;
  }

  /**
   * Records keys that were made since the restart. Only such keys complete a recovery, since an
   * intruder may know any key that was already on disk.
   */
  public synchronized void onFreshKeys(PublicKeys freshKeys) {
    keysSinceRestart.add(freshKeys);
  }

  /**
   * Records a failure for which the replica gives up its log, because an intruder may have tampered
   * with the log. Returns false once there have been more than {@code MAX_FAILURES}.
   */
  public synchronized boolean onFailure(ClusterConfig cluster, String reason) {
    keysOfFailedLog = cluster.member(self).keys();
    findings.add("its log could not be used");
    LoggerFactory.getLogger(ProactiveRecovery.class)
        .error("{} gives up its log, and asks for a fresh start: {}", self, reason);
    return ++failures <= MAX_FAILURES;
  }

  /**
   * Returns whether the replica has failed again after giving up its log, which leaves the state as
   * the likely cause.
   */
  public synchronized boolean suspectsState() {
    return failures > 1;
  }

  public synchronized void onDamage(StateDamageException damage) {
    findings.add(Text.reason(damage));
  }

  public synchronized void onDiverged() {
    findings.add("its state was not the one that the cluster agreed on");
  }

  public synchronized void onFetched(long bytes) {
    fetchedBytes += bytes;
  }

  /** Returns whether this recovery has found anything wrong. */
  public synchronized boolean hasFindings() {
    return !findings.isEmpty();
  }

  /** Returns the time since the replica stopped for this recovery. */
  public long elapsedMillis() {
    return clock.elapsedMillis() - begunAt;
  }

  /**
   * Returns the report for the operator, once the state has passed its scrub.
   *
   * @param entries how many entries the scrub has checked
   * @param bytes the size of those entries
   */
  public synchronized String report(ClusterConfig cluster, long entries, long bytes) {
    return "%s has recovered in %s ms, with fresh keys in epoch %s. It checked %s entries (%s bytes), fetched %s bytes, and found %s."
        .formatted(
            self,
            elapsedMillis(),
            cluster.epoch(),
            entries,
            bytes,
            fetchedBytes,
            findings.isEmpty() ? "nothing wrong" : "that " + String.join("; ", findings));
  }
}
