package dev.tagma.internal.cli.status;

import dev.tagma.internal.client.ReplicaPoller;
import dev.tagma.internal.cluster.CheckpointId;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.message.ToClient;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.stream.Stream;

/**
 * The status that each replica reports of itself, and the conclusions that follow from comparing
 * those reports.
 */
public record ClusterStatus(
    ClusterConfig cluster, List<ReplicaPoller.Report<ToClient.Status>> reports) {
  private static final Duration ANSWER_TIMEOUT = Duration.ofSeconds(3);

  /** Asks every replica for its status. A replica that is silent for 3 s counts as down. */
  public static ClusterStatus of(ReplicaPoller poller) throws InterruptedException {
    ReplicaPoller.PollResult<ToClient.Status> poll = poller.status(ANSWER_TIMEOUT);
    return new ClusterStatus(poll.cluster(), poll.reports());
  }

  /**
   * Returns whether a replica's trusted counter would withstand an intruder in that replica. The
   * result is empty if only the replica could tell, and it is down.
   */
  Optional<Boolean> counterProtects(ReplicaPoller.Report<ToClient.Status> report) {
    return backend(report.replica()) == UsigBackend.NONSECURE || isSharedKeyExposed()
        ? Optional.of(false)
        : report.answer().map(status -> status.usig().protects());
  }

  /**
   * Returns whether the counters share an HMAC key and one of them is within an intruder's reach.
   * That one counter then gives away the key of all.
   */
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
   * Returns a slot at which a replica's state has diverged from the cluster's, if there is one.
   *
   * <p>The state has diverged if the replica says so itself. It has also diverged if another
   * replica reports a different state root for the same history, and at most f replicas report this
   * replica's root. With f=1 and roots A, B, A, only the replica with B has diverged. Replicas that
   * are in a state transfer are not compared.
   */
  OptionalLong divergedSlot(ToClient.Status status) {
    for (CheckpointId own : List.of(status.stored(), status.latest())) {
      List<CheckpointId> sameHistory = reports.stream()
          .flatMap(report -> report.answer().filter(each -> !each.fetching()).stream())
          .flatMap(each -> Stream.of(each.latest(), each.stored())
              .filter(root -> root.history().equals(own.history()))
              .limit(1))
          .toList();
      int agreeing = Collections.frequency(sameHistory, own);
      if (!status.fetching() && agreeing < sameHistory.size() && agreeing <= cluster.f()) {
        return OptionalLong.of(own.slot());
      }
    }
    return status.differedAt() > 0 ? OptionalLong.of(status.differedAt()) : OptionalLong.empty();
  }

  boolean isPrimary(ReplicaId replica, ToClient.Status status) {
    return cluster.primary(status.executed().view()).equals(replica);
  }

  /** Returns the highest view that any replica reports. */
  public long highestView() {
    return reports.stream()
        .flatMap(report -> report.answer().stream())
        .mapToLong(status -> status.executed().view())
        .max()
        .orElse(0);
  }

  /**
   * Returns whether all replicas are up, have executed the same history, and have stored the same
   * checkpoint.
   */
  public boolean isUnanimous() {
    return reports.stream().allMatch(report -> report.answer().isPresent())
        && reports.stream()
                .map(report -> report.answer().orElseThrow())
                .map(status -> List.of(status.executed(), status.stored()))
                .distinct()
                .count()
            == 1;
  }
}
