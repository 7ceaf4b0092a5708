package dev.tagma.internal.sim.storage;

/**
 * A countdown that crashes a simulated machine at a chosen step. The machine's disk, store and
 * trusted counter call {@link #step} around their writes, so a crash can fall in the middle of any
 * of them.
 */
public final class CrashPoint {
  /** Thrown at the crash point, to unwind the code that was running when the machine crashed. */
  public static final class SimulatedCrashError extends Error {
    SimulatedCrashError() {
      super("the machine failed", null, false, false);
    }
  }

  /** How many more steps succeed before the crash, or -1 if no crash is due. */
  private int stepsLeft = -1;

  /** Lets the given number of steps succeed, and crashes at the next one. */
  public void arm(int steps) {
    stepsLeft = steps;
  }

  public void disarm() {
    stepsLeft = -1;
  }

  public void step() {
    if (stepsLeft >= 0 && stepsLeft-- == 0) {
      throw new SimulatedCrashError();
    }
  }
}
