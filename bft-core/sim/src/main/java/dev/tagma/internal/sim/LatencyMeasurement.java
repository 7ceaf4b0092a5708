package dev.tagma.internal.sim;

import dev.tagma.internal.cluster.CheckpointInterval;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.replica.env.OrderingEnvironment;
import dev.tagma.internal.sim.check.LinearizabilityOracle;
import dev.tagma.internal.sim.cluster.SimClient;
import dev.tagma.internal.sim.cluster.SimReplica;
import dev.tagma.internal.sim.cluster.Simulation;
import dev.tagma.internal.sim.engine.Scheduler;
import dev.tagma.internal.sim.keys.SimKeys;
import java.util.Arrays;
import java.util.List;
import java.util.function.Supplier;

/** Measures the latency of calls on a simulated network whose links all have the same delay. */
public final class LatencyMeasurement {
  /**
   * A link delay so long that all other time is negligible. A latency divided by it is then the
   * number of one-way message delays.
   */
  private static final int SLOW_MILLIS = 30;

  /**
   * Untimed calls that come first, so that the client has chosen between the fast path and the slow
   * path.
   */
  private static final int WARM_UP_CALLS = 4;

  private static final int TIMED_CALLS = 11;

  /** The median latencies of writes, and of the reads that follow them. */
  public record Latency(double writeMillis, double readMillis) {}

  private LatencyMeasurement() {}

  /**
   * Returns two numbers: how many one-way message delays a write takes, and how many a read takes,
   * while {@code down} backups are down.
   */
  public static List<Long> countMessageDelays(ProtocolKind protocol, int f, int down) {
    Latency latency = measure(protocol, f, down, SLOW_MILLIS);
    return List.of(
        Math.round(latency.writeMillis() / SLOW_MILLIS),
        Math.round(latency.readMillis() / SLOW_MILLIS));
  }

  /**
   * Measures writes and reads while {@code down} backups are down and every link has a one-way
   * delay of {@code linkMillis}.
   */
  public static Latency measure(ProtocolKind protocol, int f, int down, int linkMillis) {
    LinearizabilityOracle oracle = new LinearizabilityOracle(protocol);
    Simulation sim = new Simulation(
        new Scheduler(1),
        new SimKeys(protocol, f, 0, CheckpointInterval.DEFAULT, UsigForm.HMAC),
        OrderingEnvironment.DEFAULT_TIMEOUT_MILLIS,
        () -> oracle.service(true));
    sim.network().setLatency(linkMillis * 1000L);
    sim.replicas().stream().limit(protocol.replicas(f) - down).forEach(SimReplica::start);
    SimClient client = sim.newClient(SimKeys.WRITERS.get(0), 600_000);
    for (int i = 0; i < WARM_UP_CALLS; i++) {
      sim.await(oracle.write(client, false, 0));
    }
    return new Latency(
        median(sim, () -> oracle.write(client, false, 0)),
        median(sim, () -> oracle.read(client, false)));
  }

  private static double median(Simulation sim, Supplier<SimClient.SimCall> call) {
    long[] micros = new long[TIMED_CALLS];
    for (int i = 0; i < micros.length; i++) {
      sim.scheduler().runFor(500);
      long start = sim.scheduler().micros();
      sim.await(call.get());
      micros[i] = sim.scheduler().micros() - start;
    }
    Arrays.sort(micros);
    return micros[TIMED_CALLS / 2] / 1000.0;
  }
}
