package dev.tagma.internal.sim;

import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.link.Link;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.message.ToReplica;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.Predicate;

/**
 * Asks every replica for its status, as an operator's client does, and checks that the correct ones
 * agree.
 */
final class Observer extends Puppet {
  private static final long POLL_MILLIS = 100;
  private static final byte[] QUESTION = new ToReplica.AskStatus().encode();

  private final Predicate<ReplicaId> isCorrect;
  private final Map<ReplicaId, ToClient.Status> latest = new TreeMap<>();
  private final Map<Long, Digest> histories = new HashMap<>();

  Observer(Scheduler scheduler, List<ReplicaId> replicas, Predicate<ReplicaId> isCorrect) {
    this.isCorrect = isCorrect;
    scheduler.every(
        POLL_MILLIS,
        () -> true,
        () -> replicas.stream().filter(isCorrect).forEach(replica -> say(replica, QUESTION)));
  }

  /** Returns what each correct replica that has ever answered said last. */
  Map<ReplicaId, ToClient.Status> latest() {
    return latest;
  }

  @Override
  public void received(Link link, byte[] message, Runnable done) {
    done.run();
    ReplicaId replica = (ReplicaId) link.peer();
    if (isCorrect.test(replica)
        && Decoder.decode(message, ToClient::read) instanceof ToClient.Status status) {
      latest.put(replica, status);
      Position executed = status.executed();
      Violation.check(
          histories
              .computeIfAbsent(executed.slot(), unused -> executed.history())
              .equals(executed.history()),
          Violation.Property.AGREE,
          () -> "two replicas have executed different histories up to slot " + executed.slot());
    }
  }
}
