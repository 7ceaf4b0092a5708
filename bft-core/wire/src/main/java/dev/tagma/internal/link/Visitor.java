package dev.tagma.internal.link;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ReplicaId;
import java.util.function.Consumer;

/** Makes {@link Visit}s for one seat and under one key, and learns of later epochs from them. */
public interface Visitor {

  /**
   * Takes a message to each other replica, unless a visit there is under way. This never blocks,
   * and the message may be lost. Thread-safe.
   *
   * @param atWork is told, on any thread, of each that has answered as a working member of this
   *     epoch
   */
  void visit(Bytes message, Consumer<ReplicaId> atWork);
}
