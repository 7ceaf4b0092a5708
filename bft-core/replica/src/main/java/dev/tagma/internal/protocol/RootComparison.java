package dev.tagma.internal.protocol;

import dev.tagma.internal.cluster.CheckpointId;
import dev.tagma.internal.cluster.ReplicaId;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;

/**
 * Detects replicas whose states have diverged, as they do when a service is not deterministic. It
 * compares the state root of this replica's latest checkpoint with the roots that peers have signed
 * for the same history. A protocol calls it both when it computes a checkpoint and when a
 * CHECKPOINT arrives, since either may come first.
 */
public final class RootComparison {
  private RootComparison() {}

  /**
   * Reports to the host the peers that have signed the same history as {@code own} with a different
   * state root, if there are any.
   *
   * @param signed returns the checkpoint that a given replica has signed for the slot of
   *     {@code own}
   */
  public static void report(
      Host host, CheckpointId own, Function<ReplicaId, Optional<CheckpointId>> signed) {
    List<ReplicaId> differing = host.cluster().replicas().stream()
        .filter(peer -> !peer.equals(host.self())
            && signed
                .apply(peer)
                .filter(other -> other.history().equals(own.history()) && !other.equals(own))
                .isPresent())
        .toList();
    if (!differing.isEmpty()) {
      host.reports().reportOtherRoots(own.slot(), differing);
    }
  }
}
