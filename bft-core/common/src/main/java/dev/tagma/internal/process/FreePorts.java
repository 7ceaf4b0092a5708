package dev.tagma.internal.process;

import dev.tagma.internal.error.FatalException;
import java.io.IOException;
import java.net.DatagramSocket;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.concurrent.ThreadLocalRandom;
import java.util.stream.IntStream;

/**
 * A finder of free loopback ports for a local cluster.
 *
 * <p>A chosen port still looks free until its replica listens, and again while that replica is
 * stopped, so two JVMs could choose the same port. To prevent that, this class binds the UDP port
 * of the same number as a lock, which ends with the process.
 */
public final class FreePorts {
  /** The size of the range in which {@link #find} picks the first port. */
  public static final int RANGE = 4_000;

  /** The most locks that this process holds. Beyond this number, the oldest are released. */
  private static final int LOCKS = 128;

  private static final Deque<DatagramSocket> locks = new ArrayDeque<>();

  private FreePorts() {}

  /**
   * Finds and locks {@code count} consecutive free ports, and returns the first. That port is at
   * least {@code from}, and below {@code from + RANGE}.
   */
  public static synchronized int find(int count, int from) {
    for (int attempt = 0; attempt < 100; attempt++) {
      int base = ThreadLocalRandom.current().nextInt(from, from + RANGE);
      if (IntStream.range(base, base + count).allMatch(FreePorts::tryLock)) {
        return base;
      }
    }
    throw new FatalException(
        "found no " + count + " free loopback ports from " + from + " to " + (from + RANGE));
  }

  private static boolean tryLock(int port) {
    try {
      // Take the lock before probing the TCP port, because even a brief probe could keep the port's
      // owner from listening.
      locks.add(new DatagramSocket(port, InetAddress.getLoopbackAddress()));
      if (locks.size() > LOCKS) {
        locks.remove().close();
      }
      new ServerSocket(port, 1, InetAddress.getLoopbackAddress()).close();
      return true;
    } catch (IOException taken) {
      return false;
    }
  }
}
