package dev.tagma.internal.sim.cluster;

import static java.util.Objects.requireNonNull;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.sim.engine.ViolationError;
import dev.tagma.internal.sim.keys.SimKeys;
import dev.tagma.internal.sim.storage.CrashPoint;
import dev.tagma.internal.usig.Usig;
import dev.tagma.internal.usig.UsigCertificate;
import java.util.HashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * The trusted counter of one simulated machine, across all its restarts and epochs. It checks that
 * no two messages are certified with the same counter value, except for a counter within the
 * process under a protocol that needs none. When an epoch pins another counter for the replica, it
 * is reset, and acts as that counter.
 */
final class SimTrustedCounter {
  private final SimKeys keys;
  private final ReplicaId replica;
  private final CrashPoint crashPoint;
  /**
   * Whether even a nonsecure counter runs outside the process, under the protocols that need a
   * counter.
   */
  private final boolean outlivesProcess;
  /** The digest of the message that was certified with each counter value. */
  private final Map<Long, Digest> certifiedMessages = new HashMap<>();

  /**
   * The counter if it runs outside the replica's process, as in a daemon or a TPM. It is null for a
   * counter within the process.
   */
  private @Nullable Usig external;

  /** The key by which the configuration pins the current counter. */
  private Bytes pin = Bytes.EMPTY;

  private long certifyMicros;
  private long intervalMicros;
  private long readyAtMicros;

  SimTrustedCounter(
      SimKeys keys, ReplicaId replica, CrashPoint crashPoint, boolean outlivesProcess) {
    this.keys = keys;
    this.replica = replica;
    this.crashPoint = crashPoint;
    this.outlivesProcess = outlivesProcess;
  }

  void replace(Usig usig) {
    external = usig;
  }

  void slowDown(long millis, long intervalMillis) {
    certifyMicros = millis * 1000;
    intervalMicros = intervalMillis * 1000;
  }

  boolean isSlow() {
    return certifyMicros > 0;
  }

  /**
   * Returns how long a call to the slow counter takes if it begins now, including the wait for the
   * minimum interval since the previous call. The call then counts as made.
   */
  long callMicros(long nowMicros) {
    long increment = Math.max(nowMicros, readyAtMicros);
    readyAtMicros = increment + intervalMicros;
    return increment + certifyMicros - nowMicros;
  }

  /** Returns how many counter values have been spent. */
  long spent() {
    return certifiedMessages.size();
  }

  boolean isPinnedBy(ClusterConfig cluster) {
    return cluster.member(replica).usig().key().equals(pin);
  }

  /**
   * Reports that the log was replaced by an empty one. A counter within the process keeps its value
   * only in the log, so it may now reuse values.
   */
  void onEmptyLog() {
    if (external == null) {
      certifiedMessages.clear();
    }
  }

  /**
   * Opens the counter for a replica that has no usable log. A counter within the process then
   * starts from 0, since only the log held its value.
   */
  Usig openWithoutLog(ClusterConfig cluster) {
    switchToPinnedCounter(cluster);
    return external == null ? keys.usig(cluster, replica, 0) : open(cluster, 0);
  }

  /**
   * Returns the counter that runs outside the process, without the checks and crash points of
   * {@link #open}.
   */
  Usig externalCounter(ClusterConfig cluster) {
    switchToPinnedCounter(cluster);
    return requireNonNull(external);
  }

  /** Switches to a new counter, if the configuration pins another one than the current. */
  private void switchToPinnedCounter(ClusterConfig cluster) {
    if (!isPinnedBy(cluster)) {
      pin = cluster.member(replica).usig().key();
      certifiedMessages.clear();
      boolean isExternal = cluster.member(replica).usig().backend() != UsigBackend.NONSECURE
          || (outlivesProcess && cluster.protocol().needsUsig());
      external = isExternal ? keys.usig(cluster, replica, 0) : null;
    }
  }

  /**
   * Opens the counter for a replica, with a crash point before and after each USIG certificate.
   *
   * @param certified the last counter value in the replica's log, from which a counter within the
   *     process goes on
   */
  Usig open(ClusterConfig cluster, long certified) {
    switchToPinnedCounter(cluster);
    Usig internal = keys.usig(cluster, replica, certified);
    Usig usig = external == null ? internal : external;
    return new Usig() {
      @Override
      public long counter() {
        return usig.counter();
      }

      @Override
      public UsigCertificate createUi(long counter, Digest message) {
        crashPoint.step();
        UsigCertificate ui = usig.createUi(counter, message);
        ViolationError.check(
            certifiedMessages.computeIfAbsent(counter, unused -> message).equals(message)
                || (external == null && !cluster.protocol().needsUsig()),
            ViolationError.Property.AGREE,
            () -> replica + " certified two messages as number " + counter);
        crashPoint.step();
        return ui;
      }

      @Override
      public boolean verifyUi(ReplicaId creator, UsigCertificate ui, Digest message) {
        return internal.verifyUi(creator, ui, message);
      }
    };
  }
}
