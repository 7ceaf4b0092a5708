package dev.tagma.internal.calls;

/** Counts a client's outstanding calls, and makes callers wait at the limit. Thread-safe. */
public final class Admission {
  public static final int MAX_CALLS = 1 << 18;
  public static final long MAX_BYTES = 64L << 20;

  private int calls;
  private long bytes;

  /** Counts a call once there is room for it, or at once on the thread that makes room. */
  public synchronized void enter(int size, Callbacks callbacks) throws InterruptedException {
    while ((calls >= MAX_CALLS || bytes + size > MAX_BYTES) && !callbacks.isCurrentThread()) {
      wait();
    }
    calls++;
    bytes += size;
  }

  public synchronized void leave(int leavingCalls, long leavingBytes) {
    calls -= leavingCalls;
    bytes -= leavingBytes;
    notifyAll();
  }
}
