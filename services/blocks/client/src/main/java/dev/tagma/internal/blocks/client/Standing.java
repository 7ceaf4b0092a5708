package dev.tagma.internal.blocks.client;

import dev.tagma.internal.blocks.Shape;
import dev.tagma.internal.util.Clock;
import java.util.Comparator;
import java.util.List;
import java.util.Set;

/**
 * Which servers to turn to first. This decides only speed: one that is passed over is still asked
 * when the others do not suffice.
 */
final class Standing {
  private static final long MIN_PENALTY_MILLIS = 500;
  private static final long MAX_PENALTY_MILLIS = 30_000;

  private final Clock clock;
  private final List<Integer> servers;
  private final long[] penalty;
  private final long[] passedOverUntil;

  Standing(Shape shape, Clock clock) {
    this.clock = clock;
    servers = shape.everyServer();
    penalty = new long[servers.size()];
    passedOverUntil = new long[servers.size()];
  }

  /** Returns all servers, the best first. Low numbers need the least encoding and decoding. */
  List<Integer> order(Set<Integer> connected) {
    long now = clock.elapsedMillis();
    return servers.stream()
        .sorted(Comparator.comparingInt(
            server -> !connected.contains(server) ? 2 : now < passedOverUntil[server] ? 1 : 0))
        .toList();
  }

  /** One slow sync costs a server a moment, and one that is always late is seldom tried. */
  void wasLate(int server) {
    long now = clock.elapsedMillis();
    if (now >= passedOverUntil[server]) {
      boolean again = now - passedOverUntil[server] < MAX_PENALTY_MILLIS;
      passOver(server, Math.max(MIN_PENALTY_MILLIS, again ? 2 * penalty[server] : 0));
    }
  }

  void wasWrong(int server) {
    passOver(server, MAX_PENALTY_MILLIS);
  }

  private void passOver(int server, long millis) {
    penalty[server] = Math.min(millis, MAX_PENALTY_MILLIS);
    passedOverUntil[server] = clock.elapsedMillis() + penalty[server];
  }
}
