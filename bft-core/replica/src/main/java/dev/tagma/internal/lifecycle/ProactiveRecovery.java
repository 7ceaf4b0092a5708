package dev.tagma.internal.lifecycle;

import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.PublicKeys;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.replica.peer.RecoveryPhase;
import dev.tagma.internal.time.Clock;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * The progress of one proactive recovery, from the replica's restart to its report. It outlives
 * changes of epoch and repairs of the state. Thread-safe.
 */
final class ProactiveRecovery {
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
  private boolean hasReopened;
  private long fetchedBytes;

  /**
   * Begins a recovery.
   *
   * @param awayMillis how long ago the replica stopped, which counts towards the recovery's
   *     duration
   */
  ProactiveRecovery(ReplicaId self, Clock clock, long awayMillis) {
    this.self = self;
    this.clock = clock;
    begunAt = clock.elapsedMillis() - awayMillis;
  }

  /**
   * Returns the phase that this recovery is in, in an epoch that names keys which the replica has.
   */
  synchronized RecoveryPhase phaseIn(ClusterConfig cluster) {
    PublicKeys named = cluster.member(self).keys();
    if (named.equals(keysOfFailedLog)) {
      return RecoveryPhase.PETITIONING;
    }
    return keysSinceRestart.contains(named) ? RecoveryPhase.AUDITING : RecoveryPhase.RENEWING;
  }

  /**
   * Records that the log has failed, and returns false once it has failed more than
   * {@link #MAX_FAILURES} times.
   */
  synchronized boolean onLogFailed(ClusterConfig cluster) {
    keysOfFailedLog = cluster.member(self).keys();
    addFinding("its log could not be used");
    return ++failures <= MAX_FAILURES;
  }

  synchronized boolean hasReopened() {
    return hasReopened;
  }

  synchronized void onReopened() {
    hasReopened = true;
  }

  /** Adds a phrase to the report, which follows the words "found that". */
  synchronized void addFinding(String finding) {
    findings.add(finding);
  }

  /**
   * Records keys that were made since the restart. Only such keys complete a recovery, since an
   * intruder may know any key that was already on disk.
   */
  synchronized void onFreshKeys(PublicKeys freshKeys) {
    keysSinceRestart.add(freshKeys);
  }

  /**
   * Returns whether the replica has failed again after giving up its log, which leaves the state as
   * the likely cause.
   */
  synchronized boolean suspectsState() {
    return failures > 1;
  }

  synchronized void addFetchedBytes(long bytes) {
    fetchedBytes += bytes;
  }

  /** Returns whether this recovery has found anything wrong. */
  synchronized boolean hasFindings() {
    return !findings.isEmpty();
  }

  /** Returns the time since the replica stopped for this recovery. */
  long elapsedMillis() {
    return clock.elapsedMillis() - begunAt;
  }

  /**
   * Returns the report for the operator, once the state has passed its scrub.
   *
   * @param entries how many entries the scrub has checked
   * @param bytes the size of those entries
   */
  synchronized String report(ClusterConfig cluster, long entries, long bytes) {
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
