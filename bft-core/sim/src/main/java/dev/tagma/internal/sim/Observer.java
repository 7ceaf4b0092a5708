package dev.tagma.internal.sim;

import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.link.Link;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.message.ToReplica;
import java.util.HashMap;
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
  private final Map<Long, Digest> roots = new HashMap<>();

  private final boolean speculates;
  private boolean rolledBack;
  private boolean news;

  Observer(Scheduler scheduler, Cluster cluster, Predicate<ReplicaId> isCorrect) {
    speculates = cluster.protocol().speculates();
    this.isCorrect = isCorrect;
    scheduler.every(
        POLL_MILLIS,
        () -> true,
        () -> cluster.replicas().stream()
            .filter(isCorrect)
            .forEach(replica -> say(replica, QUESTION)));
  }

  /** Returns what each correct replica that has ever answered said last. */
  Map<ReplicaId, ToClient.Status> latest() {
    return latest;
  }

  /** Returns whether a replica has answered since the last call. */
  boolean takeNews() {
    boolean had = news;
    news = false;
    return had;
  }

  boolean hasRolledBack() {
    return rolledBack;
  }

  @Override
  public void received(Link link, byte[] message, Runnable done) {
    done.run();
    ReplicaId replica = (ReplicaId) link.peer();
    if (isCorrect.test(replica)
        && Decoder.decode(message, ToClient::read) instanceof ToClient.Status status) {
      latest.put(replica, status);
      news = true;
      rolledBack |= status.rollbacks() > 0;
      if (!status.fetching()) {
        Violation.checkAgreed(
            roots, status.stored().slot(), status.stored().root(), "stored states");
      }
      if (!speculates) {
        Violation.checkAgreed(
            histories, status.executed().slot(), status.executed().history(), "executed histories");
      }
    }
  }
}
