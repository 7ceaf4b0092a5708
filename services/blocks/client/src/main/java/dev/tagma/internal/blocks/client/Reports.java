package dev.tagma.internal.blocks.client;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.blocks.Reply;
import dev.tagma.internal.blocks.Stamp;
import dev.tagma.internal.codec.Digest;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Optional;
import java.util.TreeMap;

/**
 * What servers have told one reader of their latest commits. Each server keeps two candidates alive
 * at most, so a liar cannot swamp the reader.
 */
final class Reports {
  private final Exchange exchange;
  private final Map<Integer, Reply.Found> first = new TreeMap<>();
  private final Map<Integer, Reply.Found> latest = new TreeMap<>();

  /** The candidate that each server backs beside its first. */
  private final Map<Integer, Stamp> backed = new HashMap<>();

  private final NavigableMap<Stamp, Candidate> candidates = new TreeMap<>();

  Reports(Exchange exchange) {
    this.exchange = exchange;
  }

  void add(int server, Reply.Found found) {
    first.putIfAbsent(server, found);
    latest.put(server, found);
    Candidate old = candidates.get(backed.getOrDefault(server, found.latest().stamp()));
    // Else a stream of writes could take each candidate away before it was written back.
    if (old == null || !old.isDecoded() || old.stamp.equals(firstStamp(server))) {
      back(server, found);
    } else {
      Optional.ofNullable(candidates.get(found.latest().stamp()))
          .ifPresent(known -> known.add(server, found));
    }
    found.piece().ifPresent(piece -> {
      Digest digest = piece.digest();
      candidates.values().stream()
          .filter(candidate -> candidate.stamp.digest().equals(digest))
          .forEach(candidate -> candidate.assembly.add(server, piece));
    });
  }

  /** Lets each server back what it said last. */
  void moveOn() {
    latest.forEach(this::back);
  }

  /** Returns each server's first answer. */
  Map<Integer, Reply.Found> first() {
    return first;
  }

  /**
   * Returns the candidates that no write which ended before the read can be later than, the latest
   * first. A correct server of any quorum would have reported such a write.
   */
  List<Candidate> recentEnough() {
    return candidates.descendingMap().values().stream()
        .filter(candidate -> exchange.shape.quorum()
            <= first.values().stream()
                .filter(found ->
                    !found.rebuilding() && !found.latest().stamp().isAfter(candidate.stamp))
                .count())
        .toList();
  }

  private Stamp firstStamp(int server) {
    return requireNonNull(first.get(server)).latest().stamp();
  }

  private void back(int server, Reply.Found found) {
    Stamp stamp = found.latest().stamp();
    backed.put(server, stamp);
    candidates.computeIfAbsent(stamp, unused -> new Candidate(stamp, exchange)).add(server, found);
    candidates
        .keySet()
        .removeIf(each -> !backed.containsValue(each)
            && first.values().stream()
                .noneMatch(report -> report.latest().stamp().equals(each)));
  }
}
