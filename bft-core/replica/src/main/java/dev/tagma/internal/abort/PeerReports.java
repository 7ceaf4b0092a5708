package dev.tagma.internal.abort;

import dev.tagma.internal.abort.AbortMessage.AbortVote;
import dev.tagma.internal.abort.AbortMessage.Stuck;
import dev.tagma.internal.cluster.ReplicaId;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * The latest <i>report</i> from each other executor, which is an abort message that says at which
 * operation its execution stands. Certificates are not reports, and nor are refusals whose sender
 * has passed the operation.
 */
final class PeerReports {
  private final Map<ReplicaId, AbortMessage> latest = new TreeMap<>();

  private final Map<ReplicaId, Long> receivedAtMillis = new TreeMap<>();

  void put(ReplicaId peer, AbortMessage report, long nowMillis) {
    latest.put(peer, report);
    receivedAtMillis.put(peer, nowMillis);
  }

  /** Forgets the reports of the executors that have sent none since a time. */
  void removeOlderThan(long millis) {
    latest.keySet().removeIf(peer -> receivedAtMillis.getOrDefault(peer, millis) < millis);
  }

  void removeIf(Predicate<Abort> isOutdated) {
    latest.values().removeIf(report -> isOutdated.test(report.abort()));
  }

  /**
   * Returns the {@link Abort.Kind#DEFER} aborts in a slot at which other executors wait to cut that
   * slot short: they are stuck there, or have voted.
   */
  Set<Abort> awaitedDeferrals(long slot) {
    return latest.isEmpty()
        ? Set.of()
        : awaitedAborts()
            .filter(abort -> abort.slot() == slot && abort.kind() == Abort.Kind.DEFER)
            .collect(Collectors.toSet());
  }

  /** Returns how many other executors' latest reports are about the same slot as an abort. */
  long countInSlot(Abort abort) {
    return latest.values().stream()
        .filter(report -> report.abort().isInSameSlot(abort))
        .count();
  }

  /**
   * Returns how many other executors are stuck at an abort's operation. A vote without the admins'
   * approval counts too, since only a stuck executor casts one.
   */
  long countStuckAt(Abort abort) {
    return reportsAbout(abort)
        .filter(report -> report instanceof Stuck
            || (report instanceof AbortVote vote && vote.approval().isEmpty()))
        .count();
  }

  /** Returns whether another executor waits at a later point in the same slot as an abort. */
  boolean isAnyWaitingAfter(Abort abort) {
    return awaitedAborts()
        .anyMatch(other -> other.isInSameSlot(abort) && other.compareTo(abort) > 0);
  }

  Stream<AbortVote> votes(Abort abort) {
    return reportsAbout(abort).filter(AbortVote.class::isInstance).map(AbortVote.class::cast);
  }

  /** Returns the admins' approval of an abort, if another executor's vote has carried one. */
  Optional<ApprovalQuorum> approval(Abort abort) {
    return votes(abort).flatMap(vote -> vote.approval().stream()).findFirst();
  }

  private Stream<AbortMessage> reportsAbout(Abort abort) {
    return latest.values().stream().filter(report -> report.abort().equals(abort));
  }

  private Stream<Abort> awaitedAborts() {
    return latest.values().stream()
        .filter(report -> report instanceof Stuck || report instanceof AbortVote)
        .map(AbortMessage::abort);
  }
}
