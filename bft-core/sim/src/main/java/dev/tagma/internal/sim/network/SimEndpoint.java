package dev.tagma.internal.sim.network;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.cluster.PublicKeys;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.RetiredReplicaId;
import dev.tagma.internal.epoch.EpochChain;
import java.util.Optional;

/**
 * The identity of a simulated process, as others see it on the network.
 *
 * @param epochs the epochs that the process knows of
 * @param address where the process listens, or empty if it only dials
 */
public record SimEndpoint(
    Principal principal, PublicKeys keys, EpochChain epochs, Optional<Address> address) {
  /**
   * Returns the endpoint of a replica, a client or a retiring replica, with the keys that the
   * latest of the given epochs has for it.
   */
  public static SimEndpoint of(Principal principal, EpochChain epochs) {
    ClusterConfig cluster = epochs.current();
    return new SimEndpoint(
        principal,
        requireNonNull(
            principal instanceof RetiredReplicaId
                ? epochs.retired().get(principal)
                : cluster.keysOf(principal)),
        epochs,
        principal instanceof ReplicaId replica
            ? Optional.of(cluster.member(replica).address())
            : Optional.empty());
  }

  public ClusterConfig cluster() {
    return epochs.current();
  }

  /**
   * Returns whether this endpoint has the keys that its epoch expects of it, so that the replicas
   * of that epoch accept its connections.
   */
  public boolean isAdmitted() {
    return keys.equals(
        principal instanceof RetiredReplicaId
            ? epochs.retired().get(principal)
            : cluster().keysOf(principal));
  }
}
