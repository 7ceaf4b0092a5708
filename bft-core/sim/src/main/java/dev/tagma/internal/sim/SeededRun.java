package dev.tagma.internal.sim;

import dev.tagma.internal.cluster.ProtocolKind;

/** One seed's run, in any mode. */
public interface SeededRun {
  static SeededRun of(ProtocolKind protocol, int f, long seed, RandomRun.Mode mode) {
    return mode == RandomRun.Mode.SUSTAINED
        ? new SustainedRun(protocol, f, seed)
        : new RandomRun(protocol, f, seed, new Oracle(protocol), mode);
  }

  /** Returns a record of the run that is about to be made. */
  Trace trace();

  /**
   * Runs the seed.
   *
   * @throws AssertionError naming the seed, if a property is broken or a correct replica stops
   */
  RandomRun.Report run();
}
