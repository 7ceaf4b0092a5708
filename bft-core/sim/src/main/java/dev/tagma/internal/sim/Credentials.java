package dev.tagma.internal.sim;

import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.PublicKeys;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.Retired;
import dev.tagma.internal.epoch.Epochs;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** A machine's address, and all the keys that it has been given for one seat. Twins share them. */
final class Credentials {
  private final ReplicaId id;
  private final Address address;
  private final List<PublicKeys> keys = new ArrayList<>();

  private final Set<PublicKeys> lost = new HashSet<>();

  /** The epoch in which the machine was set up. */
  private final long since;

  Credentials(ReplicaId id, Address address, PublicKeys first, long since) {
    this.id = id;
    this.address = address;
    this.since = since;
    keys.add(first);
  }

  ReplicaId id() {
    return id;
  }

  Address address() {
    return address;
  }

  void add(PublicKeys next) {
    keys.add(next);
  }

  boolean holds(@Nullable PublicKeys some) {
    return keys.contains(some);
  }

  boolean areKnownTo(Epochs epochs) {
    return keys.stream().map(PublicKeys::tls).anyMatch(epochs::hasKnown);
  }

  boolean hasSeat(Cluster cluster) {
    return holds(cluster.keysOf(id)) && !lost.contains(cluster.keysOf(id));
  }

  void lose() {
    lost.addAll(keys);
  }

  /** Returns the last epoch that has named any keys that it still has. */
  Optional<Cluster> lastSeated(Epochs epochs) {
    return keys.stream()
        .filter(each -> !lost.contains(each))
        .flatMap(each -> epochs.lastWith(id, each.signing()).stream())
        .max(Comparator.comparingLong(Cluster::epoch));
  }

  /** Returns what it is in an epoch: a member, a retiree, one that waits for a seat, or nothing. */
  Optional<Party> in(Epochs epochs) {
    if (hasSeat(epochs.current())) {
      return Optional.of(Party.of(id, epochs));
    }
    Retired outsider = new Retired(id);
    Optional<Cluster> left = epochs.previous().filter(this::hasSeat);
    if (left.isPresent()) {
      return Optional.of(
          new Party(outsider, left.get().member(id).keys(), epochs, Optional.of(address)));
    }
    return epochs.number() == since
        ? Optional.of(new Party(outsider, keys.get(0), epochs, Optional.empty()))
        : Optional.empty();
  }
}
