package dev.tagma.internal.stage;

/** Puts a time limit on calls of the service, whose code may never return. */
public interface CallTimer {
  /** Lets every call take as long as it likes. Its clock stands still. */
  CallTimer NONE = () -> 0;

  /** One call of the service. */
  interface Call<T> {
    T run();

    /**
     * Cuts the call off from the state. This is called on another thread when the time is up, and
     * the call may go on running afterwards.
     */
    void cancel();

    /** Does what the caller's task would have done next, since that task never goes on. */
    void onTimeout();
  }

  /**
   * Returns a coarse time that is cheap to read, and that stands still while the process is paused.
   */
  long millis();

  /**
   * Runs a call on this thread. If it passes the limit, this never returns: the thread is
   * abandoned, and another takes over its work, beginning with {@link Call#onTimeout}.
   */
  default <T> T run(Call<T> call, long limitMillis) {
    return call.run();
  }

  /** Runs a task with a stack that is so many times the usual size, and waits for it. */
  default void runWithLargerStack(int factor, Runnable task) {
    task.run();
  }
}
