package dev.tagma.internal.calls;

/**
 * Limits the number and the total size of a client's outstanding calls, by making callers wait.
 * Thread-safe.
 */
public final class InFlightLimiter {
  public static final int MAX_CALLS = 1 << 18;
  public static final long MAX_BYTES = 64L << 20;

  private int calls;
  private long bytes;

  /**
   * Waits until there is room for a call of {@code size} bytes, and then counts the call. The
   * callback thread never waits, because it is the thread that frees room and would deadlock.
   */
  public synchronized void acquire(int size, CallbackExecutor callbacks)
      throws InterruptedException {
    while ((calls >= MAX_CALLS || bytes + size > MAX_BYTES) && !callbacks.isCurrentThread()) {
      wait();
    }
    calls++;
    bytes += size;
  }

  /** Stops counting calls that have finished, and wakes the callers that wait for room. */
  public synchronized void release(int finishedCalls, long finishedBytes) {
    calls -= finishedCalls;
    bytes -= finishedBytes;
    notifyAll();
  }
}
