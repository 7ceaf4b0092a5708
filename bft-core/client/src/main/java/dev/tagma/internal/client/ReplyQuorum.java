package dev.tagma.internal.client;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.message.CommitLevel;
import dev.tagma.internal.message.EncodedResults;
import dev.tagma.internal.message.Position;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.BiPredicate;
import java.util.function.Predicate;

/**
 * Collects the replies to one envelope, or the answers to one one-round read, and counts how many
 * of them match. Only the latest reply of each replica counts.
 */
final class ReplyQuorum {
  /**
   * The parts of a replica's reply that are compared with other replies.
   *
   * @param resultsOrHash the results themselves if they are small, and otherwise their hash
   */
  record ReplySummary(Position position, CommitLevel commitLevel, EncodedResults resultsOrHash) {}

  private final ClusterConfig cluster;
  private final Map<ReplicaId, ReplySummary> summaries = new TreeMap<>();

  /**
   * The last whole results that each replica has sent. Each entry pairs the form in which results
   * are compared (their hash, if they are large) with their bytes.
   */
  private final Map<ReplicaId, Map.Entry<EncodedResults, Bytes>> wholeResults = new TreeMap<>();

  ReplyQuorum(ClusterConfig cluster) {
    this.cluster = cluster;
  }

  /** Records a replica's reply, which replaces any earlier reply of that replica. */
  void add(ReplicaId sender, Position position, CommitLevel commitLevel, EncodedResults results) {
    EncodedResults resultsOrHash = results.digestIfLarge();
    summaries.put(sender, new ReplySummary(position, commitLevel, resultsOrHash));
    if (results.isWhole()) {
      wholeResults.put(sender, Map.entry(resultsOrHash, results.bytes()));
    }
  }

  Set<ReplicaId> answered() {
    return summaries.keySet();
  }

  /**
   * Returns an executor's reply that passes {@code test}. If several pass, it returns the one with
   * the lowest view, so that a faulty replica cannot lead the client into a view that does not
   * exist.
   */
  Optional<ReplySummary> find(Predicate<ReplySummary> test) {
    ReplySummary found = null;
    for (Map.Entry<ReplicaId, ReplySummary> entry : summaries.entrySet()) {
      ReplySummary summary = entry.getValue();
      if (!cluster.isWitness(entry.getKey())
          && (found == null || summary.position().view() < found.position().view())
          && test.test(summary)) {
        found = summary;
      }
    }
    return Optional.ofNullable(found);
  }

  /**
   * Returns the whole results that match a reply, if any replica has sent them. The reply itself
   * may have carried only their hash.
   */
  Optional<Bytes> wholeResultsOf(ReplySummary summary) {
    return wholeResults.values().stream()
        .filter(whole -> whole.getKey().equals(summary.resultsOrHash()))
        .map(Map.Entry::getValue)
        .findFirst();
  }

  /**
   * Returns the executors whose replies have the same slot and results as {@code summary}, and at
   * least the commit level {@code minLevel}. Their views and history hashes may differ.
   */
  List<ReplicaId> executorsMatchingSlot(ReplySummary summary, CommitLevel minLevel) {
    return matching(
        minLevel,
        (sender, other) -> !cluster.isWitness(sender)
            && other.position().slot() == summary.position().slot()
            && other.resultsOrHash().equals(summary.resultsOrHash()));
  }

  /**
   * Counts the replicas whose replies have the same position as {@code summary}, and at least the
   * commit level {@code minLevel}. An executor counts only if its results match too, while a
   * witness has no results. Any n-f replicas include f+1 executors, so in every quorum at least one
   * correct executor has computed the results. See "Separating Agreement from Execution" in section
   * 4.4 of the Zyzzyva dissertation (Kotla, 2008).
   */
  int countMatchingPosition(ReplySummary summary, CommitLevel minLevel) {
    return matching(
            minLevel,
            (sender, other) -> other.position().equals(summary.position())
                && (cluster.isWitness(sender)
                    || other.resultsOrHash().equals(summary.resultsOrHash())))
        .size();
  }

  private List<ReplicaId> matching(
      CommitLevel minLevel, BiPredicate<ReplicaId, ReplySummary> test) {
    List<ReplicaId> found = new ArrayList<>(summaries.size());
    summaries.forEach((sender, summary) -> {
      if (summary.commitLevel().compareTo(minLevel) >= 0 && test.test(sender, summary)) {
        found.add(sender);
      }
    });
    return found;
  }
}
