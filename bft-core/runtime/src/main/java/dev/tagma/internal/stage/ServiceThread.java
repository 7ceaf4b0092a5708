package dev.tagma.internal.stage;

import dev.tagma.internal.cluster.CallBudget;
import org.jspecify.annotations.Nullable;

/**
 * A thread that may call the service, and that the {@link CallTimeoutEnforcer} abandons if a call
 * does not return in time. It is a daemon, so that such a call cannot keep the JVM from exiting.
 */
public abstract class ServiceThread extends Thread {
  static final long MIN_STACK_BYTES = 2 << 20;
  private static final long STACK_BYTES_PER_CALL = 1 << 10;

  private volatile boolean abandoned;

  /**
   * The {@link CallTimeoutEnforcer}'s record of this thread. It is null until the thread's first
   * call of the service.
   */
  CallTimeoutEnforcer.@Nullable MonitoredThread monitored;

  ServiceThread(String name, long stackBytes) {
    super(null, null, name, stackBytes);
    setDaemon(true);
  }

  /**
   * Returns a stack size with room for the depth of nested method calls that a call budget allows.
   */
  public static long stackBytes(CallBudget budget) {
    return Math.max(MIN_STACK_BYTES, budget.depth() * STACK_BYTES_PER_CALL);
  }

  /**
   * Returns whether another thread has taken over this thread's work. An abandoned thread must not
   * touch any shared state.
   */
  final boolean isAbandoned() {
    return abandoned;
  }

  final void markAbandoned() {
    abandoned = true;
  }

  /**
   * Finishes whatever this thread has put off, because it is about to call the service or to wait
   * for such a call. Only this thread may call this.
   */
  void beforeLongWork() {}

  /** Calls {@link #beforeLongWork} on the current thread, if that is a service thread. */
  static void beforeWaitingForService() {
    if (Thread.currentThread() instanceof ServiceThread waiting) {
      waiting.beforeLongWork();
    }
  }

  /**
   * Replaces this abandoned thread: another thread runs {@code first}, and this thread's remaining
   * work goes on without it.
   */
  abstract void replace(Runnable first);
}
