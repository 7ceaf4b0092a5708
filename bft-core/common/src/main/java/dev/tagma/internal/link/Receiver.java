package dev.tagma.internal.link;

import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.cluster.ReplicaId;
import java.util.Optional;

/**
 * The callbacks through which a transport reports its connections and their messages. The calls for
 * one connection come in order. No method may block.
 */
public interface Receiver {
  /**
   * A receiver that ignores everything, for a process that connects only to learn of later epochs.
   */
  Receiver NO_OP = new Receiver() {
    @Override
    public void opened(Link link) {}

    @Override
    public void received(Link link, byte[] message, MemoryPermit permit) {
      permit.release();
    }

    @Override
    public void closed(Link link) {}
  };

  void opened(Link link);

  /**
   * Called for each message that arrives.
   *
   * @param permit must be released once the message no longer takes up memory
   */
  void received(Link link, byte[] message, MemoryPermit permit);

  void closed(Link link);

  /**
   * Called, with the reason, when dialling a replica has failed or a dialled connection has ended.
   * The transport will dial the replica again.
   */
  default void unreachable(ReplicaId replica, String reason) {}

  /**
   * Called when a connection is being closed because its peer broke a rule. The peer is empty if it
   * has not been identified.
   */
  default void rejected(Optional<Principal> peer) {}

  /**
   * Called for a request that has arrived on a rekey connection from a process in this epoch.
   * Returns whether this process is a running member: a replica that takes part in ordering, and so
   * acts on such requests.
   *
   * @throws dev.tagma.internal.codec.MalformedException if the request breaks a rule
   */
  default boolean rekeyRequested(RekeyRequest request) {
    return false;
  }
}
