package dev.tagma.internal.link;

import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.cluster.ReplicaId;
import java.util.Optional;

/** Is told what happens on connections, in order for each. No method may block. */
public interface Receiver {
  /** Ignores all, for a process that connects only for the sake of handovers. */
  Receiver DEAF = new Receiver() {
    @Override
    public void opened(Link link) {}

    @Override
    public void received(Link link, byte[] message, Runnable done) {
      done.run();
    }

    @Override
    public void closed(Link link) {}
  };

  void opened(Link link);

  /**
   * Takes a message.
   *
   * @param done to be run once, from any thread, when the message no longer takes up memory. A peer
   *     whose messages are not done is not read from
   */
  void received(Link link, byte[] message, Runnable done);

  void closed(Link link);

  /** Says why a replica could not be reached. It will be tried again. */
  default void unreachable(ReplicaId replica, String reason) {}

  /**
   * Says that a connection is being closed for breaking a rule, and whose it is if that is known.
   */
  default void rejected(Optional<Principal> peer) {}

  /**
   * Takes a visit from this epoch, and returns whether this is a working member, which heeds those.
   *
   * @throws dev.tagma.internal.codec.MalformedException if the visit breaks a rule
   */
  default boolean visited(Visit visit) {
    return false;
  }
}
