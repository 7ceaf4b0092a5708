package dev.tagma.internal.usig.tpm;

import java.io.IOException;
import java.util.ArrayDeque;
import java.util.Deque;

/**
 * The steps that remove from a TPM what a failed enrolment has added, since a TPM has room for only
 * a few keys and counters. Closing runs the steps in reverse order, unless {@link #keepAll} was
 * called.
 */
final class EnrolmentRollback implements AutoCloseable {
  interface Step {
    void run() throws IOException;
  }

  private final Deque<Step> steps = new ArrayDeque<>();

  void add(Step step) {
    steps.push(step);
  }

  /** Drops all steps, because the enrolment has succeeded. */
  void keepAll() {
    steps.clear();
  }

  @Override
  public void close() throws IOException {
    for (Step step : steps) {
      step.run();
    }
  }
}
