package dev.tagma.internal.abort;

import dev.tagma.internal.abort.AbortMessage.Approval;
import dev.tagma.internal.abort.AbortMessage.Promise;
import dev.tagma.internal.abort.AbortMessage.Stopped;
import dev.tagma.internal.cluster.ReplicaId;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** What each other executor has said last of its own execution. */
final class PeerReports {
  private final Map<ReplicaId, AbortMessage> latest = new TreeMap<>();

  void put(ReplicaId peer, AbortMessage report) {
    latest.put(peer, report);
  }

  void removeIf(Predicate<Abort> isOutdated) {
    latest.values().removeIf(report -> isOutdated.test(report.abort()));
  }

  /** Returns the places in a slot at which others wait to defer an operation. */
  Set<Abort> awaited(long slot) {
    return latest.isEmpty()
        ? Set.of()
        : waitingPlaces()
            .filter(place -> place.slot() == slot && place.kind() == Abort.Kind.DEFER)
            .collect(Collectors.toSet());
  }

  /** Returns how many have reported anything about a place's slot. */
  long countInSlot(Abort place) {
    return latest.values().stream()
        .filter(report -> report.abort().isInSameSlot(place))
        .count();
  }

  long countStoppedAt(Abort place) {
    return at(place)
        .filter(report -> report instanceof Stopped
            || (report instanceof Promise promise && promise.approval().isEmpty()))
        .count();
  }

  boolean isAnyWaitingAfter(Abort place) {
    return waitingPlaces()
        .anyMatch(other -> other.isInSameSlot(place) && other.compareTo(place) > 0);
  }

  Stream<Promise> promises(Abort place) {
    return at(place).filter(Promise.class::isInstance).map(Promise.class::cast);
  }

  /** Returns an admin's approval of an abort, if another executor has shown one. */
  Optional<Approval> approval(Abort place) {
    return promises(place).flatMap(promise -> promise.approval().stream()).findFirst();
  }

  private Stream<AbortMessage> at(Abort place) {
    return latest.values().stream().filter(report -> report.abort().equals(place));
  }

  private Stream<Abort> waitingPlaces() {
    return latest.values().stream()
        .filter(report -> report instanceof Stopped || report instanceof Promise)
        .map(AbortMessage::abort);
  }
}
