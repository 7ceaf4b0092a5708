package dev.tagma.internal.zyzzyva;

import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.crypto.Signature;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.zyzzyva.Message.Certificate;
import dev.tagma.internal.zyzzyva.Message.Vote;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.NavigableSet;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.function.Predicate;

/**
 * Collects one view's VOTEs for the slots that are not settled. Each replica has one vote a slot.
 */
final class Tally {
  private final int quorum;
  private final NavigableMap<Long, Map<ReplicaId, Vote>> bySlot = new TreeMap<>();

  /** The slots with votes that have not been counted since they came. */
  private final NavigableSet<Long> changed = new TreeSet<>();

  Tally(Cluster cluster) {
    quorum = cluster.quorum();
  }

  void add(Vote vote) {
    long slot = vote.position().slot();
    if (bySlot
            .computeIfAbsent(slot, unused -> new TreeMap<>())
            .putIfAbsent(vote.signature().signer(), vote)
        == null) {
      changed.add(slot);
    }
  }

  /** Has a slot looked at as if a vote for it had come. */
  void mark(long slot) {
    changed.add(slot);
  }

  boolean hasVoted(ReplicaId voter, long slot) {
    return bySlot.getOrDefault(slot, Map.of()).containsKey(voter);
  }

  /** Returns the slots up to one that have new votes, and takes those as counted. */
  List<Long> takeChanged(long last) {
    if (changed.isEmpty()) {
      return List.of();
    }
    Set<Long> due = changed.headSet(last, true);
    List<Long> slots = List.copyOf(due);
    due.clear();
    return slots;
  }

  Optional<Certificate> certificate(Position position) {
    List<Signature> equal = bySlot.getOrDefault(position.slot(), Map.of()).values().stream()
        .filter(vote -> vote.position().equals(position))
        .map(Vote::signature)
        .limit(quorum)
        .toList();
    return equal.size() == quorum
        ? Optional.of(new Certificate(position, false, equal))
        : Optional.empty();
  }

  /** Returns how many replicas have voted above a slot for a position that passes a test. */
  long votersAbove(long slot, Predicate<Position> test) {
    return bySlot.tailMap(slot, false).values().stream()
        .flatMap(votes -> votes.values().stream())
        .filter(vote -> test.test(vote.position()))
        .map(vote -> vote.signature().signer())
        .distinct()
        .count();
  }

  void dropUpTo(long slot) {
    bySlot.headMap(slot, true).clear();
    changed.headSet(slot, true).clear();
  }
}
