package dev.tagma.internal.blocks.client;

import dev.tagma.internal.blocks.coding.CodeParameters;
import dev.tagma.internal.time.Clock;
import java.util.Comparator;
import java.util.List;
import java.util.Set;

/**
 * The order in which a client prefers servers, with those that were recently late or faulty ranked
 * behind the others. The order affects only speed: a penalised server is still asked when the
 * others do not suffice.
 */
final class ServerRanking {
  private static final long MIN_PENALTY_MILLIS = 500;
  private static final long MAX_PENALTY_MILLIS = 30_000;

  private final Clock clock;
  private final List<Integer> servers;
  private final long[] penaltyMillis;
  private final long[] penalisedUntil;

  ServerRanking(CodeParameters codeParams, Clock clock) {
    this.clock = clock;
    servers = codeParams.everyServer();
    penaltyMillis = new long[servers.size()];
    penalisedUntil = new long[servers.size()];
  }

  /**
   * Returns all servers in order of preference: connected servers without a penalty first, then
   * those with a penalty, then disconnected ones. Within each group lower indices come first,
   * because their fragments need the least encoding and decoding.
   */
  List<Integer> order(Set<Integer> connected) {
    long now = clock.elapsedMillis();
    return servers.stream()
        .sorted(Comparator.comparingInt(
            server -> !connected.contains(server) ? 2 : now < penalisedUntil[server] ? 1 : 0))
        .toList();
  }

  /**
   * Penalises a late server, which is one that has missed a soft timeout, has refused a request or
   * is rebuilding. The penalty ranks it behind the others for 0.5 s. If it is late again within 30
   * s of a penalty's end, the penalty doubles: 1 s, 2 s and so on, up to 30 s. So one slow sync
   * costs a server little, and a server that is always late is seldom tried.
   */
  void recordLate(int server) {
    long now = clock.elapsedMillis();
    if (now >= penalisedUntil[server]) {
      boolean again = now - penalisedUntil[server] < MAX_PENALTY_MILLIS;
      penalise(server, Math.max(MIN_PENALTY_MILLIS, again ? 2 * penaltyMillis[server] : 0));
    }
  }

  /** Gives the longest penalty to a server that has sent something invalid. */
  void recordFault(int server) {
    penalise(server, MAX_PENALTY_MILLIS);
  }

  private void penalise(int server, long millis) {
    penaltyMillis[server] = Math.min(millis, MAX_PENALTY_MILLIS);
    penalisedUntil[server] = clock.elapsedMillis() + penaltyMillis[server];
  }
}
