package dev.tagma.internal.util;

import java.lang.management.ManagementFactory;

/** The only source of time for the code that the simulator runs. */
public interface Clock {
  Clock SYSTEM = new Clock() {
    private final long origin = System.nanoTime();

    @Override
    public long wallMillis() {
      return System.currentTimeMillis();
    }

    @Override
    public long elapsedMillis() {
      return elapsedMicros() / 1000;
    }

    @Override
    public long elapsedMicros() {
      return (System.nanoTime() - origin) / 1000;
    }

    @Override
    public long threadCpuMicros() {
      return ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime() / 1000;
    }
  };

  /** Returns the time since 1970, which may jump. */
  long wallMillis();

  /** Returns a time for timers, which starts at or above zero and never goes back. */
  long elapsedMillis();

  /** Returns {@link #elapsedMillis} more finely, for measuring short work. */
  default long elapsedMicros() {
    return 1000 * elapsedMillis();
  }

  /** Returns a time that advances only while the calling thread runs on a core. */
  default long threadCpuMicros() {
    return elapsedMicros();
  }
}
