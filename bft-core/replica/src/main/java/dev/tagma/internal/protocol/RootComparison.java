package dev.tagma.internal.protocol;

import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.Snapshot;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;

/**
 * Compares the state root of this replica's latest checkpoint with the roots that its peers have
 * signed for the same history, whichever of the two came first.
 */
public final class RootComparison {
  private RootComparison() {}

  /**
   * Reports the peers whose roots differ, if there are any.
   *
   * @param signed returns the checkpoint that a replica has signed at the slot of {@code own}
   */
  public static void report(
      Host host, Snapshot own, Function<ReplicaId, Optional<Snapshot>> signed) {
    List<ReplicaId> differing = host.cluster().replicas().stream()
        .filter(peer -> !peer.equals(host.self())
            && signed
                .apply(peer)
                .filter(other -> other.history().equals(own.history()) && !other.equals(own))
                .isPresent())
        .toList();
    if (!differing.isEmpty()) {
      host.reportOtherRoots(own.slot(), differing);
    }
  }
}
