package dev.tagma.internal.usig.tpm;

import java.io.IOException;
import java.util.ArrayDeque;
import java.util.Deque;

/** Takes out of a TPM what a failed enrolment has put there. It has room for few such things. */
final class Undo implements AutoCloseable {
  interface Step {
    void run() throws IOException;
  }

  private final Deque<Step> steps = new ArrayDeque<>();

  void add(Step step) {
    steps.push(step);
  }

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
