package dev.tagma.internal.replica;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.link.Link;
import dev.tagma.internal.link.MemoryPermit;
import dev.tagma.internal.replica.env.StageFactory;
import dev.tagma.internal.replica.ordering.OrderingStage;
import dev.tagma.internal.replica.vouch.EnvelopeIntake;
import dev.tagma.internal.stage.Stage;
import dev.tagma.internal.text.Text;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import java.util.stream.IntStream;

/**
 * The stages that decode messages and check their signatures. A connection always uses the same
 * verifier, so its messages stay in order, except that a backup's forwards are queued apart from
 * its other messages ({@link ForwardsOf}).
 */
final class Verifiers implements EnvelopeIntake.ClientVerifiers {
  /**
   * The source under which a stage queues a backup's <i>forwards</i>, the clients' envelopes that
   * it passes on to the primary. They thus take turns separately from its other messages. If its
   * votes queued behind its forwards, an overloaded primary would see the votes late, and requests
   * would wait for them.
   */
  record ForwardsOf(Principal backup) {}

  private final List<Stage> forPeers;

  /**
   * The verifiers for clients' messages. They are separate from {@link #forPeers} only when
   * checking a USIG certificate needs the daemon, so that a slow daemon cannot block clients.
   */
  private final List<Stage> forClients;

  private final Map<Stage, RequestCoalescer> coalescers = new HashMap<>();

  Verifiers(ClusterConfig cluster, StageFactory factory, int count, OrderingStage ordering) {
    forPeers = newStages(factory, "verify-", count);
    forClients =
        cluster.verifiesUisInDaemon() ? newStages(factory, "verify-client-", count) : forPeers;
    forClients.forEach(stage -> coalescers.put(stage, new RequestCoalescer(stage, ordering::post)));
  }

  /**
   * Wraps a check so that a malformed message closes its connection, instead of stopping the
   * replica.
   */
  static Runnable orReject(Link link, MemoryPermit permit, Runnable check) {
    return () -> {
      try {
        check.run();
      } catch (MalformedException e) {
        permit.release();
        link.reject(Text.reason(e));
      }
    };
  }

  Stage of(Link link) {
    List<Stage> stages = link.peer() instanceof ReplicaId ? forPeers : forClients;
    return stages.get(Math.floorMod(link.hashCode(), stages.size()));
  }

  RequestCoalescer coalescerOf(Link client) {
    return requireNonNull(coalescers.get(of(client)));
  }

  @Override
  public void check(Link client, Supplier<Runnable> check) {
    of(client).post(client.peer(), () -> coalescerOf(client).add(check.get()));
  }

  private static List<Stage> newStages(StageFactory factory, String prefix, int count) {
    List<Stage> stages =
        IntStream.range(0, count).mapToObj(i -> factory.newStage(prefix + i)).toList();
    stages.forEach(Stage::markBrief);
    return stages;
  }
}
