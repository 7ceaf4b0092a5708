package dev.tagma.internal.sim.network;

import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.PublicKeys;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.epoch.EpochChain;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * A simulated machine's replica id, its address, and all the keys that it has ever had. The twins
 * of a Byzantine replica share one instance with the machine that they replace.
 */
public final class MachineCredentials {
  private final ReplicaId id;
  private final Address address;
  private final List<PublicKeys> keys = new ArrayList<>();

  /** The keys whose secrets the machine has lost. */
  private final Set<PublicKeys> lost = new HashSet<>();

  /** The epoch in which the machine was set up. */
  private final long setUpEpoch;

  public MachineCredentials(ReplicaId id, Address address, PublicKeys first, long setUpEpoch) {
    this.id = id;
    this.address = address;
    this.setUpEpoch = setUpEpoch;
    keys.add(first);
  }

  public ReplicaId id() {
    return id;
  }

  public Address address() {
    return address;
  }

  public void add(PublicKeys next) {
    keys.add(next);
  }

  /** Returns whether the machine has ever had these keys, even if it has lost them since. */
  public boolean hasHad(@Nullable PublicKeys candidate) {
    return keys.contains(candidate);
  }

  /** Returns whether any of the given epochs names one of the machine's TLS keys. */
  public boolean areKnownTo(EpochChain epochs) {
    return keys.stream().map(PublicKeys::tls).anyMatch(epochs::hasKnownTlsKey);
  }

  /**
   * Returns whether the configuration names, for this replica id, keys that the machine still has.
   */
  public boolean isMemberOf(ClusterConfig cluster) {
    return hasHad(cluster.keysOf(id)) && !lost.contains(cluster.keysOf(id));
  }

  public boolean wasSetUpIn(long epoch) {
    return epoch == setUpEpoch;
  }

  /** Returns the keys that the machine got after the given ones, or all for null, and still has. */
  public List<PublicKeys> keysAfter(@Nullable PublicKeys earlier) {
    return keys.stream()
        .skip(keys.indexOf(earlier) + 1L)
        .filter(each -> !lost.contains(each))
        .toList();
  }

  public void loseKeys() {
    lost.addAll(keys);
  }

  /** Returns the configuration of the last epoch that names keys which the machine still has. */
  public Optional<ClusterConfig> lastEpochAsMember(EpochChain epochs) {
    return keys.stream()
        .filter(each -> !lost.contains(each))
        .flatMap(each -> epochs.lastWithSigningKey(id, each.signing()).stream())
        .max(Comparator.comparingLong(ClusterConfig::epoch));
  }
}
