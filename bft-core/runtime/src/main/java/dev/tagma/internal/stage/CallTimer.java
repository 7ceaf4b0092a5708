package dev.tagma.internal.stage;

/** A time limit on calls of the service, whose code may never return. */
public interface CallTimer {
  /** A timer that lets every call run for as long as it takes. Its clock always reads 0. */
  CallTimer NONE = () -> 0;

  /** One call of the service. */
  interface Call<T> {
    T run();

    /**
     * Cuts the call off from the state. This runs on another thread when the time is up, and the
     * call may go on running afterwards.
     */
    void cancel();

    /**
     * Continues the caller's work after a timeout, on another thread. The task that made the call
     * never resumes.
     */
    void onTimeout();
  }

  /**
   * Returns a coarse time in milliseconds that is cheap to read, and that stands still while the
   * process is paused.
   */
  long millis();

  /**
   * Runs a call on this thread. If the call passes the limit, this method never returns: the thread
   * is abandoned, and another thread takes over its work, beginning with {@link Call#onTimeout}.
   */
  default <T> T run(Call<T> call, long limitMillis) {
    return call.run();
  }

  /** Runs a task with {@code factor} times the usual stack size, and waits for it to end. */
  default void runWithLargerStack(int factor, Runnable task) {
    task.run();
  }
}
