package dev.tagma.internal.pbft;

import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Digest;
import java.util.Collection;
import java.util.Collections;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Optional;
import java.util.TreeMap;

/** One view's messages of one kind. Each replica's first word on a slot counts. */
final class Tally {
  private final NavigableMap<Long, Map<ReplicaId, Digest>> bySlot = new TreeMap<>();

  /** Takes the part of a run that lies above one slot and up to another. */
  void add(ReplicaId sender, Run run, long low, long high) {
    for (long slot = Math.max(run.start(), low); slot < Math.min(run.end(), high); slot++) {
      bySlot
          .computeIfAbsent(slot + 1, unused -> new TreeMap<>())
          .putIfAbsent(sender, run.batchAt(slot + 1));
    }
  }

  Optional<Digest> of(ReplicaId sender, long slot) {
    return Optional.ofNullable(at(slot).get(sender));
  }

  int count(long slot, Digest batch) {
    return Collections.frequency(at(slot).values(), batch);
  }

  /** Returns a batch that at least so many have named for a slot. */
  Optional<Digest> namedBy(int least, long slot) {
    Collection<Digest> named = at(slot).values();
    return named.size() < least
        ? Optional.empty()
        : named.stream()
            .filter(batch -> Collections.frequency(named, batch) >= least)
            .findFirst();
  }

  void dropUpTo(long slot) {
    bySlot.headMap(slot, true).clear();
  }

  private Map<ReplicaId, Digest> at(long slot) {
    return bySlot.getOrDefault(slot, Map.of());
  }
}
