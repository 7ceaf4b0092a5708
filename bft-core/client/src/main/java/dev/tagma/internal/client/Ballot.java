package dev.tagma.internal.client;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.message.Firmness;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.message.Results;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.BiPredicate;
import java.util.function.Predicate;

/**
 * The replies to one envelope, or the answers to one read: the latest from each replica, and what
 * they prove.
 */
final class Ballot {
  /** What a replica says. Large results stand here as their hash. */
  record Claim(Position position, Firmness firmness, Results brief) {}

  private final Cluster cluster;
  private final Map<ReplicaId, Claim> claims = new TreeMap<>();

  /** The last whole results from each replica, with their brief form. */
  private final Map<ReplicaId, Map.Entry<Results, Bytes>> wholes = new TreeMap<>();

  Ballot(Cluster cluster) {
    this.cluster = cluster;
  }

  void add(ReplicaId sender, Position position, Firmness firmness, Results results) {
    Results brief = results.brief();
    claims.put(sender, new Claim(position, firmness, brief));
    if (results.isWhole()) {
      wholes.put(sender, Map.entry(brief, results.bytes()));
    }
  }

  Set<ReplicaId> answered() {
    return claims.keySet();
  }

  /**
   * Returns the claim of an executor that passes a test. Of several, it is the one with the lowest
   * view.
   */
  Optional<Claim> find(Predicate<Claim> test) {
    Claim found = null;
    for (Map.Entry<ReplicaId, Claim> entry : claims.entrySet()) {
      Claim claim = entry.getValue();
      if (!cluster.isWitness(entry.getKey())
          && (found == null || claim.position().view() < found.position().view())
          && test.test(claim)) {
        found = claim;
      }
    }
    return Optional.ofNullable(found);
  }

  Optional<Bytes> results(Claim claim) {
    return wholes.values().stream()
        .filter(whole -> whole.getKey().equals(claim.brief()))
        .map(Map.Entry::getValue)
        .findFirst();
  }

  /** Returns the executors that give a claim's slot and results, at least so firmly. */
  List<ReplicaId> onSlot(Claim claim, Firmness least) {
    return matching(
        least,
        (sender, other) -> !cluster.isWitness(sender)
            && other.position().slot() == claim.position().slot()
            && other.brief().equals(claim.brief()));
  }

  /**
   * Counts those that give a claim's position, at least so firmly: executors with its results, and
   * witnesses. Any n-f replicas include f+1 executors, so a correct one stands behind the results
   * of every quorum.
   */
  int onPosition(Claim claim, Firmness least) {
    return matching(
            least,
            (sender, other) -> other.position().equals(claim.position())
                && (cluster.isWitness(sender) || other.brief().equals(claim.brief())))
        .size();
  }

  private List<ReplicaId> matching(Firmness least, BiPredicate<ReplicaId, Claim> test) {
    List<ReplicaId> found = new ArrayList<>(claims.size());
    claims.forEach((sender, claim) -> {
      if (claim.firmness().compareTo(least) >= 0 && test.test(sender, claim)) {
        found.add(sender);
      }
    });
    return found;
  }
}
