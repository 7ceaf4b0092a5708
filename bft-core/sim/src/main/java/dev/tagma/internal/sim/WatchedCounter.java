package dev.tagma.internal.sim;

import static java.util.Objects.requireNonNull;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.usig.Ui;
import dev.tagma.internal.usig.Usig;
import java.util.HashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * One replica's USIG over all its lives and epochs, which must never bind two messages to one
 * value. Another takes its place when an epoch pins another.
 */
final class WatchedCounter {
  private final SimKeys keys;
  private final ReplicaId replica;
  private final Fuse fuse;
  private final boolean outlivesReplica;
  private final Map<Long, Digest> bound = new HashMap<>();

  /** The counter, if it outlives the replica, as one in a daemon or a chip does. */
  private @Nullable Usig external;

  private Bytes pin = Bytes.EMPTY;
  private long uiMicros;
  private long intervalMicros;
  private long readyAtMicros;

  WatchedCounter(SimKeys keys, ReplicaId replica, Fuse fuse, boolean outlivesReplica) {
    this.keys = keys;
    this.replica = replica;
    this.fuse = fuse;
    this.outlivesReplica = outlivesReplica;
  }

  void replace(Usig usig) {
    external = usig;
  }

  void slowDown(long millis, long intervalMillis) {
    uiMicros = millis * 1000;
    intervalMicros = intervalMillis * 1000;
  }

  boolean isSlow() {
    return uiMicros > 0;
  }

  /** Returns how long a call that begins now takes. */
  long callMicros(long nowMicros) {
    long increment = Math.max(nowMicros, readyAtMicros);
    readyAtMicros = increment + intervalMicros;
    return increment + uiMicros - nowMicros;
  }

  /** Returns how many counter values have been spent. */
  long spent() {
    return bound.size();
  }

  boolean isPinnedBy(Cluster cluster) {
    return cluster.member(replica).usig().key().equals(pin);
  }

  /** A counter within the process has no memory but the log. */
  void onEmptyLog() {
    if (external == null) {
      bound.clear();
    }
  }

  /** Opens it without a log, from which one within the process could go on. */
  Usig openAfresh(Cluster cluster) {
    follow(cluster);
    return external == null ? keys.usig(cluster, replica, 0) : open(cluster, 0);
  }

  Usig outside(Cluster cluster) {
    follow(cluster);
    return requireNonNull(external);
  }

  private void follow(Cluster cluster) {
    if (!isPinnedBy(cluster)) {
      pin = cluster.member(replica).usig().key();
      bound.clear();
      boolean outside = cluster.member(replica).usig().backend() != UsigBackend.NONSECURE
          || (outlivesReplica && cluster.protocol().needsUsig());
      external = outside ? keys.usig(cluster, replica, 0) : null;
    }
  }

  Usig open(Cluster cluster, long certified) {
    follow(cluster);
    Usig internal = keys.usig(cluster, replica, certified);
    Usig usig = external == null ? internal : external;
    return new Usig() {
      @Override
      public long counter() {
        return usig.counter();
      }

      @Override
      public Ui createUi(long counter, Digest message) {
        fuse.step();
        Ui ui = usig.createUi(counter, message);
        Violation.check(
            bound.computeIfAbsent(counter, unused -> message).equals(message)
                || (external == null && !cluster.protocol().needsUsig()),
            Violation.Property.AGREE,
            () -> replica + " certified two messages as number " + counter);
        fuse.step();
        return ui;
      }

      @Override
      public boolean verifyUi(ReplicaId creator, Ui ui, Digest message) {
        return internal.verifyUi(creator, ui, message);
      }
    };
  }
}
