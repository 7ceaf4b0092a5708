package dev.tagma.internal.pbft;

import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Digest;
import java.util.Collection;
import java.util.Collections;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Optional;
import java.util.TreeMap;

/**
 * Counts, for one view and one kind of message, which batch each replica has named for each slot.
 * Only a replica's first message about a slot counts.
 */
final class VoteTally {
  private final NavigableMap<Long, Map<ReplicaId, Digest>> bySlot = new TreeMap<>();

  /** Counts the part of a sender's range that lies in slots {@code low + 1} to {@code high}. */
  void add(ReplicaId sender, BatchRange range, long low, long high) {
    for (long slot = Math.max(range.start(), low); slot < Math.min(range.end(), high); slot++) {
      bySlot
          .computeIfAbsent(slot + 1, unused -> new TreeMap<>())
          .putIfAbsent(sender, range.batchAt(slot + 1));
    }
  }

  Optional<Digest> voteOf(ReplicaId sender, long slot) {
    return Optional.ofNullable(votesAt(slot).get(sender));
  }

  int count(long slot, Digest batch) {
    return Collections.frequency(votesAt(slot).values(), batch);
  }

  /** Returns a batch that at least {@code minVotes} replicas have named for a slot. */
  Optional<Digest> batchWithAtLeast(int minVotes, long slot) {
    Collection<Digest> named = votesAt(slot).values();
    return named.size() < minVotes
        ? Optional.empty()
        : named.stream()
            .filter(batch -> Collections.frequency(named, batch) >= minVotes)
            .findFirst();
  }

  void dropUpTo(long slot) {
    bySlot.headMap(slot, true).clear();
  }

  private Map<ReplicaId, Digest> votesAt(long slot) {
    return bySlot.getOrDefault(slot, Map.of());
  }
}
