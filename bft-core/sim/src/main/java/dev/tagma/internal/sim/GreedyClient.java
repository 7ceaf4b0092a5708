package dev.tagma.internal.sim;

import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.message.Operation;
import dev.tagma.internal.message.SessionId;
import dev.tagma.internal.message.ToReplica;
import dev.tagma.internal.sim.CostlyService.Cost;
import java.util.Collections;
import java.util.List;
import java.util.function.Supplier;

/**
 * A faulty client that keeps asking for as much work as it can get. Each envelope opens a session
 * of its own, and goes to the primary, to the backups or to all, as it likes.
 */
final class GreedyClient extends Puppet {
  private final Simulation sim;
  private final Scheduler scheduler;
  private final Keyring keyring;
  private long sent;

  GreedyClient(Simulation sim) {
    this.sim = sim;
    scheduler = sim.scheduler();
    keyring = sim.keyring(SimKeys.ROGUE);
  }

  /** Sends envelopes of queries whose work is counted, so that each fills a turn. */
  void sendHeavyQueries(int envelopes) {
    burst(
        envelopes,
        () -> Collections.nCopies(
            scheduler.random().nextInt(1, 20),
            Cost.of(scheduler.random().nextInt(20, 400), true).toQuery()));
  }

  /** Sends an envelope that would take minutes, and whose work no replica can count. */
  void sendSlowEnvelope() {
    burst(
        1,
        () -> Collections.nCopies(
            500, Cost.of(scheduler.random().nextInt(100, 400), false).toQuery()));
  }

  /** Sends queries that end in an error of the JVM: on all replicas, or at first on some. */
  void sendUnfinishableQueries(int envelopes, boolean sparesFirstPrimary) {
    burst(envelopes, () -> {
      boolean everywhere = scheduler.chance(0.7);
      return List.of(new Cost(
              sent,
              scheduler.random().nextInt(everywhere ? 2_500 : 1_000),
              false,
              everywhere
                  ? Cost.ALL_REPLICAS
                  : scheduler.random().nextLong(1L << (sim.cluster().executors().size() - 1))
                      & (sparesFirstPrimary ? ~1L : ~0L),
              everywhere ? Cost.ALWAYS : 1)
          .toQuery());
    });
  }

  /** Asks every replica for one-round reads that each take seconds. */
  void sendSlowReads(int reads) {
    for (int i = 0; i < reads; i++) {
      byte[] read =
          new ToReplica.Read(++sent, List.of(Cost.of(3_000, false).toQuery().payload())).encode();
      sim.cluster().replicas().forEach(replica -> say(replica, read));
    }
  }

  /** They are spaced, so that each may get a slot of its own. */
  private void burst(int envelopes, Supplier<List<Operation>> operations) {
    int audience = scheduler.random().nextInt(3);
    long spacingMicros = scheduler.random().nextInt(1, 3_000);
    for (int i = 0; i < envelopes; i++) {
      scheduler.after(i * spacingMicros, () -> {
        Envelope.Header header = new Envelope.Header(SimKeys.ROGUE, new SessionId(1, ++sent), 0, 0);
        byte[] message =
            new ToReplica.Submit(false, Envelope.sign(header, operations.get(), keyring)).encode();
        ReplicaId primary = keyring.cluster().primary(sim.highestView());
        keyring.cluster().replicas().stream()
            .filter(replica -> audience == 0 || replica.equals(primary) == (audience == 1))
            .forEach(replica -> say(replica, message));
      });
    }
  }
}
