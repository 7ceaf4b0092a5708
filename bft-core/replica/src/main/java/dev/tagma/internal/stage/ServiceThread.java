package dev.tagma.internal.stage;

import dev.tagma.internal.cluster.Budget;
import org.jspecify.annotations.Nullable;

/**
 * A thread that may call the service, and that the {@link CallWatchdog} abandons if a call does not
 * return. It is a daemon, so that such a call cannot keep the JVM from ending.
 */
public abstract class ServiceThread extends Thread {
  static final long LEAST_STACK_BYTES = 2 << 20;
  private static final long STACK_BYTES_PER_CALL = 1 << 10;

  private volatile boolean abandoned;

  /** The watchdog's record of this thread, from its first call of the service on. */
  CallWatchdog.@Nullable Watch watch;

  ServiceThread(String name, long stackBytes) {
    super(null, null, name, stackBytes);
    setDaemon(true);
  }

  /** Returns a stack size with room for the nested calls that a budget allows. */
  public static long stackBytes(Budget budget) {
    return Math.max(LEAST_STACK_BYTES, budget.depth() * STACK_BYTES_PER_CALL);
  }

  /**
   * Returns whether another thread has taken over. This one must then touch nothing that is shared.
   */
  final boolean isAbandoned() {
    return abandoned;
  }

  final void markAbandoned() {
    abandoned = true;
  }

  /** Has another thread run {@code first}, and then go on with this one's work. */
  abstract void replace(Runnable first);
}
