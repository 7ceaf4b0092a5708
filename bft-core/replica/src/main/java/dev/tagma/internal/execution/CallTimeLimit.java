package dev.tagma.internal.execution;

import dev.tagma.internal.stage.CallTimer;
import java.util.function.Supplier;

/**
 * The time limit on each call of the service, and what to do when a call exceeds it.
 *
 * @param afterTimeout runs on another thread after a timeout. It must do what the calling thread
 *     would have done next, because that thread never returns from the call
 */
public record CallTimeLimit(CallTimer timer, long millis, Runnable afterTimeout) {
  public static final CallTimeLimit NONE =
      new CallTimeLimit(CallTimer.NONE, Long.MAX_VALUE, () -> {});

  /**
   * Returns a copy of this limit that, after a timeout, runs {@code step} and then
   * {@code afterTimeout}.
   */
  public CallTimeLimit prependTimeoutStep(Runnable step) {
    return new CallTimeLimit(timer, millis, () -> {
      step.run();
      afterTimeout.run();
    });
  }

  /**
   * Runs a call on this thread, and never returns if the call exceeds the limit.
   *
   * @param cancel runs on another thread at a timeout, and must cut the call off from the state
   */
  public <T> T run(Supplier<T> call, Runnable cancel) {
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
