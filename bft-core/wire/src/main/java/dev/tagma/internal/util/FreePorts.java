package dev.tagma.internal.util;

import java.io.IOException;
import java.net.DatagramSocket;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.concurrent.ThreadLocalRandom;
import java.util.stream.IntStream;

/**
 * Finds loopback ports for a local cluster. Those still look free until its replicas listen, and
 * while one is stopped, so two JVMs could choose the same. The UDP port of each number therefore
 * serves as a lock, which ends with the process.
 */
public final class FreePorts {
  /** How many ports it chooses from. */
  public static final int RANGE = 4_000;

  /** Beyond this many, the oldest locks are given up. */
  private static final int LOCKS = 128;

  private static final Deque<DatagramSocket> locks = new ArrayDeque<>();

  private FreePorts() {}

  /** Returns the first of some consecutive free ports, in the range that begins at a port. */
  public static synchronized int find(int count, int from) {
    for (int attempt = 0; attempt < 100; attempt++) {
      int base = ThreadLocalRandom.current().nextInt(from, from + RANGE);
      if (IntStream.range(base, base + count).allMatch(FreePorts::take)) {
        return base;
      }
    }
    throw new Halt(
        "found no " + count + " free loopback ports from " + from + " to " + (from + RANGE));
  }

  private static boolean take(int port) {
    try {
      // First the lock, since even a probe could get in the way of the port's owner.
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
