package dev.tagma.internal.sim;

import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.sim.check.LinearizabilityOracle;
import dev.tagma.internal.sim.protocol.RunMode;
import dev.tagma.internal.sim.trace.Trace;

/** One run of the simulator, which its seed determines completely. */
public interface SeededRun {
  static SeededRun of(ProtocolKind protocol, int f, long seed, RunMode mode) {
    return mode == RunMode.SUSTAINED
        ? new SustainedRun(protocol, f, seed)
        : new RandomRun(protocol, f, seed, new LinearizabilityOracle(protocol), mode);
  }

  /**
   * Turns on tracing, and returns the trace that the run will fill. It must be called before
   * {@link #run}.
   */
  Trace trace();

  /**
   * Runs the seed.
   *
   * @throws AssertionError if a property is violated or a correct replica stops. Its message names
   *     the seed
   */
  RandomRun.Report run();
}
