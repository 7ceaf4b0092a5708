package dev.tagma.internal.link;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ReplicaId;
import java.util.function.Consumer;

/**
 * The dialling side of rekey connections. It sends {@link RekeyRequest}s for one replica id under
 * one TLS key, and learns of later epochs from the answers.
 */
public interface RekeyClient {

  /**
   * Sends a message to every other replica on a new rekey connection, skipping any replica to which
   * such a connection is still open. This never blocks, and the message may be lost. Thread-safe.
   *
   * @param onRunningMember is called, on any thread, with each replica that answers that it is a
   *     running member of this epoch
   */
  void sendToAll(Bytes message, Consumer<ReplicaId> onRunningMember);
}
