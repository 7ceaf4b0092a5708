package dev.tagma.internal.sim;

import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.link.Link;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.message.ToReplica;
import java.util.HashMap;
import java.util.Map;
import java.util.TreeMap;

/**
 * Asks every replica for its status, as an operator's client does, and checks that the correct ones
 * agree.
 */
final class Observer extends Puppet {
  private static final long POLL_MILLIS = 100;
  private static final byte[] QUESTION = new ToReplica.AskStatus().encode();

  private final Simulation sim;
  private final Map<ReplicaId, ToClient.Status> latest = new TreeMap<>();
  private final Map<Long, Digest> histories = new HashMap<>();
  private final Map<Long, Digest> roots = new HashMap<>();

  private boolean rolledBack;
  private boolean changedView;
  private boolean news;

  Observer(Simulation sim) {
    this.sim = sim;
    sim.scheduler()
        .every(
            POLL_MILLIS,
            () -> true,
            () -> sim.cluster().replicas().stream()
                .filter(sim::isCorrect)
                .forEach(replica -> say(replica, QUESTION)));
  }

  /** Forgets the epoch that has ended, whose last slots the next one fills anew. */
  void onEpoch() {
    latest.clear();
    histories.clear();
  }

  /** Returns what each correct replica that has answered in this epoch said last. */
  Map<ReplicaId, ToClient.Status> latest() {
    return latest;
  }

  /** Returns whether a replica has answered since the last call. */
  boolean takeNews() {
    boolean had = news;
    news = false;
    return had;
  }

  boolean hasChangedView() {
    return changedView;
  }

  boolean hasRolledBack() {
    return rolledBack;
  }

  @Override
  public void received(Link link, byte[] message, Runnable done) {
    done.run();
    ReplicaId replica = (ReplicaId) link.peer();
    if (sim.isCorrect(replica)
        && Decoder.decode(message, ToClient::read) instanceof ToClient.Status status) {
      latest.put(replica, status);
      news = true;
      rolledBack |= status.rollbacks() > 0;
      changedView |= status.executed().view() > 0;
      if (!status.fetching()) {
        Violation.checkAgreed(
            roots, status.stored().slot(), status.stored().root(), "stored states");
      }
      if (!sim.cluster().protocol().mayRollBack()) {
        Violation.checkAgreed(
            histories, status.executed().slot(), status.executed().history(), "executed histories");
      }
    }
  }
}
