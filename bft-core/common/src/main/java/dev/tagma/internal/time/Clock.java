package dev.tagma.internal.time;

import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;

/**
 * A source of time. Code that the simulator runs must get all its time from here, so that the
 * simulator can control it.
 */
public interface Clock {
  Clock SYSTEM = new Clock() {
    private final long startNanos = System.nanoTime();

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
      return (System.nanoTime() - startNanos) / 1000;
    }

    @Override
    public long threadCpuMicros() {
      return Threads.BEAN.getCurrentThreadCpuTime() / 1000;
    }

    /** Looks the bean up once, and only in a process that asks for CPU time. */
    private static final class Threads {
      static final ThreadMXBean BEAN = ManagementFactory.getThreadMXBean();
    }
  };

  /** Returns the wall-clock time in milliseconds since 1970. It may jump in either direction. */
  long wallMillis();

  /** Returns a monotonic time for timers. It is never negative and never goes back. */
  long elapsedMillis();

  /** Returns the time of {@link #elapsedMillis} in microseconds, for measuring short work. */
  default long elapsedMicros() {
    return 1000 * elapsedMillis();
  }

  /**
   * Returns the CPU time of the calling thread, which advances only while the thread runs on a
   * core. The default returns the elapsed time instead.
   */
  default long threadCpuMicros() {
    return elapsedMicros();
  }
}
