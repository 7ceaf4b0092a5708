package dev.tagma.internal.sim;

import dev.tagma.internal.cluster.Cadence;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.replica.Environment;
import java.util.Arrays;
import java.util.List;
import java.util.function.Supplier;

/** Times calls on a simulated network whose links all have one delay. */
public final class Delays {
  /** So slow that nothing else takes time. */
  private static final int SLOW_MILLIS = 30;

  /** Enough calls for the client to have settled on its path. */
  private static final int EARLIER_CALLS = 4;

  private static final int TIMED_CALLS = 11;

  /** The medians of a write, and of a read after it. */
  public record Latency(double writeMillis, double readMillis) {}

  private Delays() {}

  /** Returns the one-way delays of a write, and of a read after it, with so many backups down. */
  public static List<Long> count(ProtocolKind protocol, int f, int down) {
    Latency latency = measure(protocol, f, down, SLOW_MILLIS);
    return List.of(
        Math.round(latency.writeMillis() / SLOW_MILLIS),
        Math.round(latency.readMillis() / SLOW_MILLIS));
  }

  public static Latency measure(ProtocolKind protocol, int f, int down, int linkMillis) {
    Oracle oracle = new Oracle(protocol);
    Simulation sim = new Simulation(
        new Scheduler(1),
        new SimKeys(protocol, f, 0, Cadence.DEFAULT, UsigForm.HMAC),
        Environment.DEFAULT_TIMEOUT_MILLIS,
        () -> oracle.service(true));
    sim.network().setLatency(linkMillis * 1000L);
    sim.replicas().stream().limit(protocol.replicas(f) - down).forEach(SimReplica::start);
    SimClient client = sim.newClient(SimKeys.WRITERS.get(0), 600_000);
    for (int i = 0; i < EARLIER_CALLS; i++) {
      sim.await(oracle.write(client, false, 0));
    }
    return new Latency(
        median(sim, () -> oracle.write(client, false, 0)),
        median(sim, () -> oracle.read(client, false)));
  }

  private static double median(Simulation sim, Supplier<SimClient.Pending> call) {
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
