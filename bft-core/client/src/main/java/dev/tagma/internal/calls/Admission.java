package dev.tagma.client;

/** Counts a client's outstanding calls, and makes callers wait at the limit. Thread-safe. */
final class Admission {
  static final int MAX_CALLS = 1 << 18;
  static final long MAX_BYTES = 64L << 20;

  private int calls;
  private long bytes;

  /** Counts a call once there is room for it. */
  synchronized void enter(int size) throws InterruptedException {
    while (calls >= MAX_CALLS || bytes + size > MAX_BYTES) {
      wait();
    }
    enterAtOnce(size);
  }

  synchronized void enterAtOnce(int size) {
    calls++;
    bytes += size;
  }

  synchronized void leave(int leavingCalls, long leavingBytes) {
    calls -= leavingCalls;
    bytes -= leavingBytes;
    notifyAll();
  }
}
