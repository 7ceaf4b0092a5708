package dev.tagma.internal.link;

/**
 * The memory that one received message takes, as a charge on its sender's byte budget, which limits
 * how much of this process's memory one sender can fill. While that budget is used up, the sender's
 * sockets are not read, except for one small message on each. So permits that are never released
 * silence the sender in the end.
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
