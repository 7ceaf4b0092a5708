package dev.tagma.internal.minbft;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.protocol.History;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.TreeMap;
import java.util.stream.Stream;

/**
 * Counts the votes of one view, to find the slots that f+1 replicas have voted for (MinBFT paper,
 * section 4). A vote counts only once its history hash is seen to match this replica's history, and
 * then it counts for every slot up to its own.
 */
final class VoteTally {
  /** The votes of one replica. */
  private static final class Voter {
    /**
     * The history hash of each vote that has not yet been compared with the history, by slot. A
     * vote waits here until the history reaches its slot.
     */
    final NavigableMap<Long, Digest> pending = new TreeMap<>();

    /** The highest slot for which a vote of this voter matched the history. */
    long coveredSlot;
    /** The highest slot of any vote of this voter, whether or not it matched. */
    long highestSlot;
  }

  private final List<Voter> voters;
  private final int quorum;

  VoteTally(ClusterConfig cluster) {
    voters = Stream.generate(Voter::new).limit(cluster.size()).toList();
    quorum = cluster.f() + 1;
  }

  /**
   * Records a vote, unless its slot is no higher than that of an earlier vote of its sender. Which
   * votes count then depends only on the sender's stream, and not on when the bundles arrived. A
   * MinZyzzyva backup relies on that: it withholds its COMMIT for a slot that it has seen commit,
   * so the primary must count the same votes.
   */
  void add(ReplicaId sender, Position position) {
    Voter voter = voters.get(sender.index());
    if (position.slot() > voter.highestSlot) {
      voter.highestSlot = position.slot();
      voter.pending.put(position.slot(), position.history());
    }
  }

  /**
   * Drops the pending votes up to a slot. The caller drops those that can commit nothing: votes up
   * to the stable checkpoint, and votes below the end of the view's base.
   */
  void dropUpTo(long slot) {
    voters.forEach(voter -> voter.pending.headMap(slot, true).clear());
  }

  /**
   * Compares the pending votes with the history, and returns the highest slot that the votes of f+1
   * replicas cover. For example, with f = 1, voters that cover slots 9, 7 and 4 commit slot 7.
   */
  long committedSlot(History history) {
    long[] covered = new long[voters.size()];
    for (int i = 0; i < covered.length; i++) {
      Voter voter = voters.get(i);
      while (!voter.pending.isEmpty() && voter.pending.firstKey() <= history.end()) {
        Map.Entry<Long, Digest> vote = requireNonNull(voter.pending.pollFirstEntry());
        if (history.hashAt(vote.getKey()).equals(vote.getValue())) {
          voter.coveredSlot = Math.max(voter.coveredSlot, vote.getKey());
        }
      }
      covered[i] = voter.coveredSlot;
    }
    Arrays.sort(covered);
    return covered[covered.length - quorum];
  }

  /**
   * Returns whether f+1 replicas have each voted for at least one of these positions, which must
   * lie beyond the history's end.
   */
  boolean hasQuorumAmong(List<Position> positions) {
    return voters.stream()
            .filter(voter -> positions.stream()
                .anyMatch(
                    position -> position.history().equals(voter.pending.get(position.slot()))))
            .count()
        >= quorum;
  }
}
