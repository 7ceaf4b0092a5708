package dev.tagma.internal.zyzzyva;

import dev.tagma.internal.cluster.ClusterConfig;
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
 * Collects one view's VOTEs for the slots that no commit certificate or stable checkpoint covers
 * yet. Only a replica's first VOTE for a slot counts.
 */
final class VoteTally {
  private final int quorum;
  private final NavigableMap<Long, Map<ReplicaId, Vote>> bySlot = new TreeMap<>();

  /**
   * The slots that have gained a VOTE, or been asked about, since their votes were last counted.
   */
  private final NavigableSet<Long> changed = new TreeSet<>();

  VoteTally(ClusterConfig cluster) {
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

  /** Makes {@link #drainChanged} return a slot, as if a VOTE for it had arrived. */
  void markChanged(long slot) {
    changed.add(slot);
  }

  boolean hasVoted(ReplicaId voter, long slot) {
    return bySlot.getOrDefault(slot, Map.of()).containsKey(voter);
  }

  /** Returns the changed slots up to {@code last}, in order, and forgets that they have changed. */
  List<Long> drainChanged(long last) {
    if (changed.isEmpty()) {
      return List.of();
    }
    Set<Long> due = changed.headSet(last, true);
    List<Long> slots = List.copyOf(due);
    due.clear();
    return slots;
  }

  /** Returns a commit certificate for a position, if n-f replicas have voted for it. */
  Optional<Certificate> certificate(Position position) {
    List<Signature> matching = bySlot.getOrDefault(position.slot(), Map.of()).values().stream()
        .filter(vote -> vote.position().equals(position))
        .map(Vote::signature)
        .limit(quorum)
        .toList();
    return matching.size() == quorum
        ? Optional.of(new Certificate(position, false, matching))
        : Optional.empty();
  }

  /**
   * Returns how many distinct replicas have voted for a position that lies above a slot and passes
   * a test.
   */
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
