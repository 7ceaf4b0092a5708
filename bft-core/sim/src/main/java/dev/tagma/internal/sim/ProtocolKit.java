package dev.tagma.internal.sim;

import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.protocol.Host;
import dev.tagma.internal.protocol.Protocol;
import dev.tagma.internal.server.Protocols;
import dev.tagma.internal.usig.Usig;
import java.util.List;
import java.util.ServiceLoader;
import java.util.Set;
import java.util.function.Function;
import java.util.stream.Stream;

/**
 * What the simulator must know of one protocol. Implementations are found by
 * {@link java.util.ServiceLoader}.
 */
public interface ProtocolKit {
  /**
   * What an intruder holds in an epoch, over all the processes that it runs as one replica.
   *
   * @param certified where it notes what the counter certifies, for all epochs that pin that one
   */
  record Loot(
      ReplicaId id, Keyring keyring, Usig usig, List<Encodable> certified, Scheduler scheduler) {}

  /**
   * Sees the protocol's own messages, to and from correct replicas. It may throw a
   * {@link Violation}.
   */
  interface Watcher {
    void sent(ReplicaId sender, Decoder message);

    void delivered(ReplicaId receiver, Decoder message);

    /** Says that a replica is faulty, which may have been correct earlier in this epoch. */
    default void onFaulty(ReplicaId replica) {}

    /** Returns which of the protocol's own rare events it has seen. */
    Set<RandomRun.Event> events();
  }

  Set<ProtocolKind> kinds();

  /**
   * Returns what starts, on any host, a protocol that works as the real one does, except that it
   * lies. All share the loot.
   */
  Function<Host, Protocol<?>> corrupt(Protocol.Factory real, Loot loot);

  /**
   * Returns an endless series of valid messages that say nothing, if the others have to keep those.
   */
  default Stream<Encodable> filler(Loot loot) {
    return Stream.empty();
  }

  Watcher watch(Cluster cluster);

  Trace.Label describe(Decoder message);

  /** Reads one of the protocol's messages, and checks nothing. */
  Encodable read(Decoder message);

  static ProtocolKit find(ProtocolKind kind) {
    for (ProtocolKit kit :
        ServiceLoader.load(ProtocolKit.class, ProtocolKit.class.getClassLoader())) {
      if (kit.kinds().contains(kind)) {
        return kit;
      }
    }
    throw Protocols.missing(kind);
  }
}
