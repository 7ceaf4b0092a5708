package dev.tagma.internal.execution;

import dev.tagma.internal.stage.CallTimer;
import java.util.function.Supplier;

/**
 * How long each call of the service may run.
 *
 * @param afterTimeout runs on another thread in place of the caller, which never returns from a
 *     call that passes the limit
 */
public record CallLimit(CallTimer timer, long millis, Runnable afterTimeout) {
  public static final CallLimit NONE = new CallLimit(CallTimer.NONE, Long.MAX_VALUE, () -> {});

  /** Returns the same limit, with a step that comes first after a timeout. */
  CallLimit afterTimeoutFirst(Runnable step) {
    return new CallLimit(timer, millis, () -> {
      step.run();
      afterTimeout.run();
    });
  }

  /**
   * Runs a call.
   *
   * @param cancel cuts the call off from the state
   */
  <T> T run(Supplier<T> call, Runnable cancel) {
    return timer.run(
        new CallTimer.Call<>() {
          @Override
          public T run() {
            return call.get();
          }

          @Override
          public void cancel() {
            cancel.run();
          }

          @Override
          public void onTimeout() {
            afterTimeout.run();
          }
        },
        millis);
  }
}
