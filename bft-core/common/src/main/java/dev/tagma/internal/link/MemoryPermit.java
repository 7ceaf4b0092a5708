package dev.tagma.internal.link;

/**
 * The bytes that one received message holds of its sender's byte budget. While that budget is used
 * up, the sender's sockets are not read, so a permit that is never released silences the sender in
 * the end.
 */
public interface MemoryPermit {
  /** The permit of a message that holds no part of any budget. */
  MemoryPermit NONE = () -> {};

  /** Returns the bytes to the budget. It must be called exactly once, on any thread. */
  void release();

  /**
   * Returns a task that runs {@code handler}, which is the message's last use, and then releases
   * this permit.
   */
  default Runnable releasedAfter(Runnable handler) {
    return () -> {
      handler.run();
      release();
    };
  }
}
