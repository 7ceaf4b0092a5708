package dev.tagma.internal.sim;

import dev.tagma.internal.cluster.Cadence;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.replica.Environment;
import java.util.List;
import java.util.function.Supplier;

/**
 * Counts the one-way delays from a call to its result, on a network so slow that nothing else takes
 * time.
 */
public final class Delays {
  private static final int DELAY_MILLIS = 30;

  /** Enough calls for the client to have settled on its path. */
  private static final int EARLIER_CALLS = 4;

  private Delays() {}

  /** Returns the delays of a write, and of a read after it, with so many backups down. */
  public static List<Long> count(ProtocolKind protocol, int f, int down) {
    Oracle oracle = new Oracle(protocol);
    Scheduler scheduler = new Scheduler(1);
    Simulation sim = new Simulation(
        scheduler,
        new SimKeys(protocol, f, 0, Cadence.DEFAULT, UsigForm.HMAC),
        Environment.DEFAULT_TIMEOUT_MILLIS,
        () -> oracle.service(true));
    sim.network().setLatency(DELAY_MILLIS * 1000);
    sim.replicas().stream().limit(protocol.replicas(f) - down).forEach(SimReplica::start);
    SimClient client = sim.newClient(SimKeys.WRITERS.get(0), 600_000);
    for (int i = 0; i < EARLIER_CALLS; i++) {
      sim.await(oracle.write(client, false, 0));
    }
    return List.of(
        time(sim, () -> oracle.write(client, false, 0)),
        time(sim, () -> oracle.read(client, false)));
  }

  private static long time(Simulation sim, Supplier<SimClient.Pending> call) {
    sim.scheduler().runFor(1_000);
    long start = sim.scheduler().millis();
    sim.await(call.get());
    return Math.round((double) (sim.scheduler().millis() - start) / DELAY_MILLIS);
  }
}
