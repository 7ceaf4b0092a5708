package dev.tagma.internal.cli;

import dev.tagma.internal.client.Canvass;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.Snapshot;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.message.ToClient;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.stream.Stream;

/** What the replicas say of themselves, and what follows from it. */
record ClusterStatus(Cluster cluster, List<Canvass.Report<ToClient.Status>> reports) {
  private static final Duration PATIENCE = Duration.ofSeconds(3);

  static ClusterStatus of(Canvass probe) throws InterruptedException {
    Canvass.Poll<ToClient.Status> poll = probe.status(PATIENCE);
    return new ClusterStatus(poll.cluster(), poll.reports());
  }

  /** Returns whether a replica's counter protects, if that is known. */
  Optional<Boolean> protects(Canvass.Report<ToClient.Status> report) {
    return backend(report.replica()) == UsigBackend.NONSECURE || isSharedKeyExposed()
        ? Optional.of(false)
        : report.answer().map(status -> status.usig().protects());
  }

  private boolean isSharedKeyExposed() {
    return cluster.usigForm() == UsigForm.HMAC
        && reports.stream()
            .flatMap(report -> report.answer().stream())
            .anyMatch(status -> !status.usig().protects());
  }

  UsigBackend backend(ReplicaId replica) {
    return cluster.member(replica).usig().backend();
  }

  /**
   * Returns a slot at which a replica's state is not the cluster's: by its own word, or because
   * another gives a different root there for the same history, and fewer than f+1 give this one.
   */
  OptionalLong difference(ToClient.Status status) {
    for (Snapshot own : List.of(status.stored(), status.latest())) {
      List<Snapshot> given = reports.stream()
          .flatMap(report -> report.answer().filter(each -> !each.fetching()).stream())
          .flatMap(each -> Stream.of(each.latest(), each.stored())
              .filter(root -> root.history().equals(own.history()))
              .limit(1))
          .toList();
      int agreeing = Collections.frequency(given, own);
      if (!status.fetching() && agreeing < given.size() && agreeing <= cluster.f()) {
        return OptionalLong.of(own.slot());
      }
    }
    return status.differedAt() > 0 ? OptionalLong.of(status.differedAt()) : OptionalLong.empty();
  }

  boolean isPrimary(ReplicaId replica, ToClient.Status status) {
    return cluster.primary(status.executed().view()).equals(replica);
  }

  /** Returns the highest view that a replica says it is in. */
  long view() {
    return reports.stream()
        .flatMap(report -> report.answer().stream())
        .mapToLong(status -> status.executed().view())
        .max()
        .orElse(0);
  }

  /**
   * Returns whether all replicas are up, and have run the same slots and stored the same
   * checkpoint.
   */
  boolean isUnanimous() {
    return reports.stream().allMatch(report -> report.answer().isPresent())
        && reports.stream()
                .map(report -> report.answer().orElseThrow())
                .map(status -> List.of(status.executed(), status.stored()))
                .distinct()
                .count()
            == 1;
  }
}
