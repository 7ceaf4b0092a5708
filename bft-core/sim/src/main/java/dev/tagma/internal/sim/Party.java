package dev.tagma.internal.sim;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.cluster.PublicKeys;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.Retired;
import dev.tagma.internal.epoch.Epochs;
import java.util.Optional;

/**
 * A process, as it appears to others on the network.
 *
 * @param epochs as far as it knows them
 * @param address where it listens, if it does
 */
public record Party(
    Principal principal, PublicKeys keys, Epochs epochs, Optional<Address> address) {
  /** Returns a replica, a client or a retiree of the current epoch. */
  static Party of(Principal principal, Epochs epochs) {
    Cluster cluster = epochs.current();
    return new Party(
        principal,
        requireNonNull(
            principal instanceof Retired
                ? epochs.retired().get(principal)
                : cluster.keysOf(principal)),
        epochs,
        principal instanceof ReplicaId replica
            ? Optional.of(cluster.member(replica).address())
            : Optional.empty());
  }

  public Cluster cluster() {
    return epochs.current();
  }

  /** Returns whether the replicas of its epoch take messages from it. */
  boolean isAdmitted() {
    return keys.equals(
        principal instanceof Retired
            ? epochs.retired().get(principal)
            : cluster().keysOf(principal));
  }
}
