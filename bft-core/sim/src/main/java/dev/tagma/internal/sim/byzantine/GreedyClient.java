package dev.tagma.internal.sim.byzantine;

import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.message.Operation;
import dev.tagma.internal.message.SessionId;
import dev.tagma.internal.message.ToReplica;
import dev.tagma.internal.sim.cluster.Simulation;
import dev.tagma.internal.sim.engine.Scheduler;
import dev.tagma.internal.sim.keys.SimKeys;
import dev.tagma.internal.sim.network.ScriptedPeer;
import dev.tagma.internal.sim.workload.CostlyService.Cost;
import java.util.Collections;
import java.util.List;
import java.util.function.Supplier;

/**
 * A faulty client that asks for as much work as it can get. Each of its envelopes opens a new
 * session, and goes to the primary, to the backups or to all replicas.
 */
public final class GreedyClient extends ScriptedPeer {
  private final Simulation sim;
  private final Scheduler scheduler;
  private final Keyring keyring;
  /** The last number used for a session or a one-round read. */
  private long lastNumber;

  public GreedyClient(Simulation sim) {
    this.sim = sim;
    scheduler = sim.scheduler();
    keyring = sim.keyring(SimKeys.FAULTY_CLIENT);
  }

  /** Sends envelopes of queries with so much counted work that they use up the client's turns. */
  public void sendHeavyQueries(int envelopes) {
    sendBurst(
        envelopes,
        () -> Collections.nCopies(
            scheduler.random().nextInt(1, 20),
            Cost.of(scheduler.random().nextInt(20, 400), true).toQuery()));
  }

  /**
   * Sends one envelope of 500 queries that would take 50 to 200 s in all. Their cost is not counted
   * as work, so only a time limit can stop them.
   */
  public void sendSlowEnvelope() {
    sendBurst(
        1,
        () -> Collections.nCopies(
            500, Cost.of(scheduler.random().nextInt(100, 400), false).toQuery()));
  }

  /**
   * Sends queries that end in a {@link StackOverflowError}. Each either always fails on all
   * replicas, or fails once on some executors.
   *
   * @param sparesFirstPrimary whether replica 0 is excluded from the executors on which a query
   *     fails once
   */
  public void sendUnfinishableQueries(int envelopes, boolean sparesFirstPrimary) {
    sendBurst(envelopes, () -> {
      boolean everywhere = scheduler.chance(0.7);
      return List.of(new Cost(
              lastNumber,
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

  /** Sends every replica one-round reads that take three seconds each. */
  public void sendSlowReads(int reads) {
    for (int i = 0; i < reads; i++) {
      byte[] read = new ToReplica.Read(
              ++lastNumber, List.of(Cost.of(3_000, false).toQuery().payload()))
          .encode();
      sim.cluster().replicas().forEach(replica -> sendTo(replica, read));
    }
  }

  /** Sends envelopes with a short pause between them, so that each may get a slot of its own. */
  private void sendBurst(int envelopes, Supplier<List<Operation>> operations) {
    // 0 stands for all replicas, 1 for the primary alone, and 2 for the backups alone.
    int audience = scheduler.random().nextInt(3);
    long spacingMicros = scheduler.random().nextInt(1, 3_000);
    for (int i = 0; i < envelopes; i++) {
      scheduler.after(i * spacingMicros, () -> {
        Envelope.Header header =
            new Envelope.Header(SimKeys.FAULTY_CLIENT, new SessionId(1, ++lastNumber), 0, 0);
        byte[] message =
            new ToReplica.Submit(false, Envelope.sign(header, operations.get(), keyring)).encode();
        ReplicaId primary = keyring.cluster().primary(sim.highestView());
        keyring.cluster().replicas().stream()
            .filter(replica -> audience == 0 || replica.equals(primary) == (audience == 1))
            .forEach(replica -> sendTo(replica, message));
      });
    }
  }
}
