package dev.tagma.internal.epoch;

import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ReplicaId;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;

/**
 * Chooses where each replica's stream begins in the next epoch. Any values are safe, since all
 * replicas then begin at the same place. But a replica can speak only if its counter has reached
 * its value, and its log holds all that follows that.
 */
public final class StartValues {
  private StartValues() {}

  /**
   * Returns a change with its values. A replica's own word counts, since a lie silences only
   * itself. For one that has not answered, it is the highest that is claimed within a window of
   * what f+1 others have seen. A counter can make up for that much, while a value that is too low
   * cannot be mended.
   *
   * @param answers what at least f+1 replicas have said of every counter
   */
  public static Change add(Change change, Cluster old, Map<ReplicaId, List<Long>> answers) {
    Cluster next = change.applyTo(old);
    return change.startingAt(next.replicas().stream()
        .map(replica -> next.continuesStream(replica, old) ? of(replica, old, answers) : 0L)
        .toList());
  }

  /**
   * Returns the silent replicas whose value lies more than a window below one that somebody has
   * seen. A liar can lower one so far that the log no longer has what follows. That would stop a
   * correct replica for good.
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

  private static long of(ReplicaId replica, Cluster old, Map<ReplicaId, List<Long>> answers) {
    List<Long> own = answers.get(replica);
    if (own != null) {
      return entry(own, replica);
    }
    List<Long> seen = answers.values().stream()
        .map(counters -> entry(counters, replica))
        .sorted(Comparator.reverseOrder())
        .toList();
    long reached = seen.get(old.f());
    return seen.stream()
        .filter(value -> value <= reached + old.cadence().window())
        .findFirst()
        .orElseThrow();
  }

  private static long entry(List<Long> counters, ReplicaId replica) {
    return replica.index() < counters.size()
        ? Math.min(counters.get(replica.index()), Change.MAX_START - 1)
        : 0;
  }
}
