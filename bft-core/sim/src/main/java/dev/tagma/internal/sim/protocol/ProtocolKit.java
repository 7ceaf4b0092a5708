package dev.tagma.internal.sim.protocol;

import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.protocol.Host;
import dev.tagma.internal.protocol.Protocol;
import dev.tagma.internal.protocol.ProtocolLoader;
import dev.tagma.internal.protocol.TrustedCounter;
import dev.tagma.internal.sim.engine.Scheduler;
import dev.tagma.internal.sim.engine.ViolationError;
import dev.tagma.internal.usig.Usig;
import java.util.List;
import java.util.ServiceLoader;
import java.util.Set;
import java.util.function.BiFunction;
import java.util.stream.Stream;

/**
 * The simulator's support for one family of protocols: how to make a Byzantine replica, how to
 * check the messages of correct replicas, and how to decode messages for a trace. Implementations
 * are found by {@link java.util.ServiceLoader}.
 */
public interface ProtocolKit {
  /**
   * The keys and the trusted counter that an intruder has in one epoch. All the processes that the
   * intruder runs as one replica share them.
   *
   * @param certified the intruder's record of the messages that the counter has certified. It is
   *     shared by all epochs that use this counter
   */
  record StolenCredentials(
      ReplicaId id, Keyring keyring, Usig usig, List<Encodable> certified, Scheduler scheduler) {}

  /**
   * Checks the protocol messages that correct replicas send and receive in one epoch. Its methods
   * throw a {@link ViolationError} if a message breaks a rule of the protocol.
   */
  interface Watcher {
    void sent(ReplicaId sender, Decoder message);

    void delivered(ReplicaId receiver, Decoder message);

    /**
     * Reports that a replica is faulty. The replica may have been correct earlier in this epoch.
     */
    default void onFaulty(ReplicaId replica) {}

    /**
     * Returns the rare events that this watcher has seen, among those that are specific to its
     * protocol.
     */
    Set<RareEvent> events();
  }

  Set<ProtocolKind> kinds();

  /**
   * Returns a function that starts a Byzantine version of the protocol on a host. That version runs
   * the real protocol and forges some of its messages. All instances that the function starts share
   * the stolen credentials.
   */
  BiFunction<Host, TrustedCounter, Protocol<?>> makeByzantine(
      Protocol.Factory real, StolenCredentials stolen);

  /**
   * Returns an endless series of valid messages that have no effect, but that the other replicas
   * have to keep. The series is empty if the protocol has no such messages.
   */
  default Stream<Encodable> fillerMessages(StolenCredentials stolen) {
    return Stream.empty();
  }

  /** Returns a new watcher for the epoch with this configuration. */
  Watcher watch(ClusterConfig cluster);

  /** Returns the label under which a trace shows one of the protocol's messages. */
  TraceLabel describe(Decoder message);

  /** Decodes one of the protocol's messages, without authenticating it. */
  Encodable read(Decoder message);

  /**
   * Returns the messages that are bundled inside a decoded message, if the protocol bundles any.
   */
  default List<? extends Encodable> contents(Encodable message) {
    return List.of();
  }

  static ProtocolKit find(ProtocolKind kind) {
    for (ProtocolKit kit :
        ServiceLoader.load(ProtocolKit.class, ProtocolKit.class.getClassLoader())) {
      if (kit.kinds().contains(kind)) {
        return kit;
      }
    }
    throw ProtocolLoader.missing(kind);
  }
}
