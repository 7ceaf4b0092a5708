package dev.tagma.internal.minbft;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.cluster.Cluster;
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
 * Counts votes. A vote counts only once it is seen to lie on this replica's history, and then it
 * counts for every slot up to its own.
 */
final class Tally {
  private static final class Voter {
    /** Its votes for slots that the history has not reached. */
    final NavigableMap<Long, Digest> ahead = new TreeMap<>();

    long covered;
    long highest;
  }

  private final List<Voter> voters;
  private final int quorum;

  Tally(Cluster cluster) {
    voters = Stream.generate(Voter::new).limit(cluster.size()).toList();
    quorum = cluster.f() + 1;
  }

  /**
   * A vote that does not rise is ignored. So what counts depends on the stream alone, and not on
   * when its bundles came: a MinZyzzyva backup that has committed relies on the primary counting
   * alike.
   */
  void add(ReplicaId sender, Position position) {
    Voter voter = voters.get(sender.index());
    if (position.slot() > voter.highest) {
      voter.highest = position.slot();
      voter.ahead.put(position.slot(), position.history());
    }
  }

  /** Forgets the votes that add nothing: up to the stable checkpoint, or below the view's base. */
  void dropUpTo(long slot) {
    voters.forEach(voter -> voter.ahead.headMap(slot, true).clear());
  }

  /** Returns the highest slot that a quorum covers. */
  long committed(History history) {
    long[] covered = new long[voters.size()];
    for (int i = 0; i < covered.length; i++) {
      Voter voter = voters.get(i);
      while (!voter.ahead.isEmpty() && voter.ahead.firstKey() <= history.end()) {
        Map.Entry<Long, Digest> vote = requireNonNull(voter.ahead.pollFirstEntry());
        if (history.hashAt(vote.getKey()).equals(vote.getValue())) {
          voter.covered = Math.max(voter.covered, vote.getKey());
        }
      }
      covered[i] = voter.covered;
    }
    Arrays.sort(covered);
    return covered[covered.length - quorum];
  }

  /**
   * Returns whether a quorum has voted for some of these positions, which lie beyond the history.
   */
  boolean hasQuorumAmong(List<Position> positions) {
    return voters.stream()
            .filter(voter -> positions.stream()
                .anyMatch(position -> position.history().equals(voter.ahead.get(position.slot()))))
            .count()
        >= quorum;
  }
}
