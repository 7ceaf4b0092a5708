package dev.tagma.internal.epoch;

import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ReplicaId;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.function.ToLongFunction;

/**
 * Chooses where each replica's stream begins in the next epoch. Any values are safe, since all
 * replicas then begin at the same place. But a replica can speak only if its counter has reached
 * its value, and its log holds all that follows that.
 */
public final class StartValues {
  private StartValues() {}

  /**
   * Returns a change with its values. A replica's own word counts, since a lie silences only
   * itself. For one that has not answered, it is the highest that f+1 others have seen, and at
   * least its present one. So no liar can raise it above the counter, and no series of changes
   * lowers it.
   *
   * @param answers what at least f+1 replicas have said of every counter
   */
  public static Change add(Change change, Cluster old, Map<ReplicaId, List<Long>> answers) {
    return add(
        change,
        old,
        answers,
        replica ->
            Math.max(old.member(replica).usigStart(), claims(replica, answers).get(old.f())));
  }

  /**
   * Does as {@link #add}, by the rule for renewals under execution version 1: a silent replica's
   * value is the highest that is claimed within a window of what f+1 others have seen.
   */
  public static Change addHighestClaims(
      Change change, Cluster old, Map<ReplicaId, List<Long>> answers) {
    return add(change, old, answers, replica -> {
      List<Long> seen = claims(replica, answers);
      long limit = seen.get(old.f()) + old.cadence().window();
      return seen.stream().filter(value -> value <= limit).findFirst().orElseThrow();
    });
  }

  /**
   * Returns the silent replicas whose value lies more than a window below one that somebody has
   * seen. A replica keeps enough of its stream to make up for a window. A liar could lower a value
   * by more, which would stop a correct replica for good.
   *
   * @param change with its values
   */
  public static List<ReplicaId> disputed(
      Change change, Cluster old, Map<ReplicaId, List<Long>> answers) {
    Cluster next = change.applyTo(old);
    return next.replicas().stream()
        .filter(replica -> next.continuesStream(replica, old) && !answers.containsKey(replica))
        .filter(replica -> answers.values().stream()
            .anyMatch(counters -> entry(counters, replica)
                > next.member(replica).usigStart() + old.cadence().window()))
        .toList();
  }

  /**
   * Returns a change in which one replica's stream begins at a value that its counter has
   * certified.
   */
  public static Change with(Change change, ReplicaId replica, long value) {
    List<Long> values =
        new ArrayList<>(change.seats().stream().map(Change.Seat::usigStart).toList());
    values.set(replica.index(), value);
    return change.startingAt(values);
  }

  private static Change add(
      Change change,
      Cluster old,
      Map<ReplicaId, List<Long>> answers,
      ToLongFunction<ReplicaId> ofSilent) {
    Cluster next = change.applyTo(old);
    return change.startingAt(next.replicas().stream()
        .map(replica -> {
          if (!next.continuesStream(replica, old)) {
            return 0L;
          }
          List<Long> own = answers.get(replica);
          return own == null ? ofSilent.applyAsLong(replica) : entry(own, replica);
        })
        .toList());
  }

  /** Returns what is claimed of a replica's counter, the highest first. */
  private static List<Long> claims(ReplicaId replica, Map<ReplicaId, List<Long>> answers) {
    return answers.values().stream()
        .map(counters -> entry(counters, replica))
        .sorted(Comparator.reverseOrder())
        .toList();
  }

  private static long entry(List<Long> counters, ReplicaId replica) {
    return replica.index() < counters.size()
        ? Math.min(counters.get(replica.index()), Change.MAX_START - 1)
        : 0;
  }
}
