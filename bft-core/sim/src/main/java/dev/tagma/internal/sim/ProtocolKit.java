package dev.tagma.internal.sim;

import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.protocol.Protocol;
import dev.tagma.internal.usig.Usig;
import dev.tagma.internal.yaml.ConfigException;
import dev.tagma.internal.yaml.Spelling;
import java.util.ServiceLoader;

/**
 * What the simulator must know of one protocol. Implementations are found by
 * {@link java.util.ServiceLoader}.
 */
public interface ProtocolKit {
  /** What an intruder holds, over all the processes that it runs as one replica. */
  record Loot(ReplicaId id, Keyring keyring, Usig usig, Scheduler scheduler) {}

  /**
   * Sees the protocol's own messages, to and from correct replicas. It may throw a
   * {@link Violation}.
   */
  interface Watcher {
    void sent(ReplicaId sender, Decoder message);

    void delivered(ReplicaId receiver, Decoder message);

    /** Returns how often a replica has skipped a part of the protocol's messages for good. */
    int resumptions();
  }

  ProtocolKind kind();

  /**
   * Returns a protocol that works as the real one does, except that it lies. All that it starts
   * share the loot.
   */
  Protocol.Factory corrupt(Protocol.Factory real, Loot loot);

  Watcher watch(Cluster cluster);

  Trace.Label describe(Decoder message);

  static ProtocolKit find(ProtocolKind kind) {
    for (ProtocolKit kit :
        ServiceLoader.load(ProtocolKit.class, ProtocolKit.class.getClassLoader())) {
      if (kit.kind() == kind) {
        return kit;
      }
    }
    throw new ConfigException("the protocol " + Spelling.of(kind)
        + " is not on the class path; add tagma-" + Spelling.of(kind));
  }
}
