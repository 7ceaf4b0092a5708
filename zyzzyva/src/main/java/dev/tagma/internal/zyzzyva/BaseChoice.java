package dev.tagma.internal.zyzzyva;

import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.protocol.Trail;
import dev.tagma.internal.zyzzyva.Message.Shown;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.stream.Stream;

/**
 * Chooses a new view's base, as a pure function of n-f VIEW-CHANGEs.
 *
 * <p>Take a request that completed in some view. A certificate of any later view extends that
 * view's base, which kept the request, so the highest view among the certificates decides, and
 * earlier ones are ignored however long they are. If the request completed in that highest view,
 * then on the slow path a correct sender shows a certificate that covers it, and on the fast path
 * enough correct senders show it in their logs.
 */
final class BaseChoice {
  private BaseChoice() {}

  /**
   * Returns the base from the highest checkpoint on. That only shortens the logs: it lies on the
   * base in any case.
   */
  static Trail choose(Cluster cluster, List<Shown> all) {
    Trail longestStable = Collections.max(
            all, Comparator.comparingLong(shown -> shown.log().start()))
        .log();
    long start = longestStable.start();
    Trail stable = new Trail(start, longestStable.hashAt(start), List.of());
    long view =
        all.stream().mapToLong(shown -> shown.certificate().view()).max().orElseThrow();
    List<Shown> kept = all.stream()
        .filter(shown -> shown.certificate().view() == view)
        .filter(shown -> shown.log().passesThrough(start, stable.hashAt(start)))
        .toList();
    Trail certified = longest(
        stable,
        kept.stream()
            .map(shown -> shown.log().above(start).upTo(shown.certificate().slot())));
    // A fast quorum, less those that are not among the n-f and those that lie. It is more than half
    // of n-f.
    int support = cluster.protocol().fastQuorum(cluster.f()) - 2 * cluster.f();
    List<Trail> logs = kept.stream().map(shown -> shown.log().above(start)).toList();
    Trail supported = longest(stable, logs.stream().map(log -> supportedPart(log, logs, support)));
    return supported.passesThrough(certified.end(), certified.hashAt(certified.end()))
        ? supported
        : certified;
  }

  private static Trail supportedPart(Trail log, List<Trail> logs, int support) {
    long end = log.start();
    while (end < log.end() && holders(logs, end + 1, log.hashAt(end + 1)) >= support) {
      end++;
    }
    return log.upTo(end);
  }

  private static long holders(List<Trail> logs, long slot, Digest history) {
    return logs.stream().filter(log -> log.passesThrough(slot, history)).count();
  }

  private static Trail longest(Trail orElse, Stream<Trail> trails) {
    return trails.max(Comparator.comparingLong(Trail::end)).orElse(orElse);
  }
}
