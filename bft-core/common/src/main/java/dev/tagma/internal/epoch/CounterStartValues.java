package dev.tagma.internal.epoch;

import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ReplicaId;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.function.ToLongFunction;

/**
 * The rules that choose each replica's start value: the counter value after which its stream begins
 * in the next epoch.
 *
 * <p>Any start value is safe, because all replicas begin to read the stream at the same place. But
 * a replica can send messages in the new epoch only if its counter has reached its start value, and
 * its log holds every bundle after that value.
 *
 * <p>Only MinBFT and MinZyzzyva have streams, but these rules cannot be in their module. Execution
 * applies them to the replicated state, and the admin's process to a planned change, and neither
 * runs a protocol.
 */
public final class CounterStartValues {
  private CounterStartValues() {}

  /**
   * Returns a change with a start value for every replica. The value is 0 if a replica's stream
   * does not continue.
   *
   * <p>A replica that has answered gets the value that it gave for its own counter, since a lie
   * would silence only itself. A silent replica gets {@code max(its current start value, the
   * (f+1)-th highest reported value)}. For example, with f=1, reports of 100 and 90, and a current
   * start value of 40, it gets 90. So Byzantine replicas cannot raise the value above the real
   * counter, and no series of changes lowers it.
   *
   * @param answers for each of at least f+1 replicas, the values that it has seen of all counters,
   *     indexed by replica id
   */
  public static ConfigChange assign(
      ConfigChange change, ClusterConfig old, Map<ReplicaId, List<Long>> answers) {
    return assign(
        change,
        old,
        answers,
        replica -> Math.max(
            old.member(replica).usigStart(), reportedValues(replica, answers).get(old.f())));
  }

  /**
   * Returns a change with start values by the rule for key renewals under execution version 1. It
   * differs from {@link #assign} only for a replica that has not answered, which gets the highest
   * reported value that is at most a window above the (f+1)-th highest. For example, with f=1 and
   * reports of 100 and 90, it gets 100.
   */
  public static ConfigChange assignHighestReported(
      ConfigChange change, ClusterConfig old, Map<ReplicaId, List<Long>> answers) {
    return assign(change, old, answers, replica -> {
      List<Long> seen = reportedValues(replica, answers);
      long limit = seen.get(old.f()) + old.checkpointInterval().window();
      return seen.stream().filter(value -> value <= limit).findFirst().orElseThrow();
    });
  }

  /**
   * Returns the replicas that have not answered and whose start value is disputed: some replica has
   * reported a value above {@code start value + window}.
   *
   * <p>A replica keeps enough of its stream to cope with a start value that is too low by one
   * window. Byzantine replicas could lower the value by more, and that would stop a correct replica
   * for good.
   *
   * @param change a change whose start values have been filled in
   */
  public static List<ReplicaId> disputed(
      ConfigChange change, ClusterConfig old, Map<ReplicaId, List<Long>> answers) {
    ClusterConfig next = change.applyTo(old);
    return next.replicas().stream()
        .filter(replica -> next.continuesStream(replica, old) && !answers.containsKey(replica))
        .filter(replica -> answers.values().stream()
            .anyMatch(counters -> valueFor(counters, replica)
                > next.member(replica).usigStart() + old.checkpointInterval().window()))
        .toList();
  }

  /**
   * Returns a change with one replica's start value replaced. The replica's counter must have
   * certified that value.
   */
  public static ConfigChange withValue(ConfigChange change, ReplicaId replica, long value) {
    List<Long> values = new ArrayList<>(
        change.members().stream().map(ConfigChange.Member::usigStart).toList());
    values.set(replica.index(), value);
    return change.withStartValues(values);
  }

  private static ConfigChange assign(
      ConfigChange change,
      ClusterConfig old,
      Map<ReplicaId, List<Long>> answers,
      ToLongFunction<ReplicaId> valueIfSilent) {
    ClusterConfig next = change.applyTo(old);
    return change.withStartValues(next.replicas().stream()
        .map(replica -> {
          if (!next.continuesStream(replica, old)) {
            return 0L;
          }
          List<Long> own = answers.get(replica);
          return own == null ? valueIfSilent.applyAsLong(replica) : valueFor(own, replica);
        })
        .toList());
  }

  /**
   * Returns the values that the answering replicas have reported for one replica's counter, the
   * highest first.
   */
  private static List<Long> reportedValues(ReplicaId replica, Map<ReplicaId, List<Long>> answers) {
    return answers.values().stream()
        .map(counters -> valueFor(counters, replica))
        .sorted(Comparator.reverseOrder())
        .toList();
  }

  /**
   * Returns one replica's value in an answer, capped to the valid range, or 0 if the answer is too
   * short to have it.
   */
  private static long valueFor(List<Long> counters, ReplicaId replica) {
    return replica.index() < counters.size()
        ? Math.min(counters.get(replica.index()), ConfigChange.MAX_START - 1)
        : 0;
  }
}
