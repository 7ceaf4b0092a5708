package dev.tagma.internal.sim.cluster;

import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.PublicKeys;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.epoch.EpochChain;
import dev.tagma.internal.lifecycle.Membership;
import dev.tagma.internal.sim.network.MachineCredentials;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * The keys and the epochs of a simulated machine, which outlive its process as a replica's folder
 * does.
 */
final class SimMembership implements Membership {
  private final MachineCredentials credentials;
  private final SimTrustedCounter counter;

  /** The keys that were made to rejoin with. */
  private final Set<PublicKeys> rejoinKeys = new HashSet<>();

  private EpochChain epochs;

  /**
   * The keys in use, or null until an epoch first names this machine. Its log is empty until then.
   */
  private @Nullable PublicKeys keysInUse;

  private long retiredInEpoch = -1;
  private int missedEpochs;

  SimMembership(MachineCredentials credentials, SimTrustedCounter counter, EpochChain epochs) {
    this.credentials = credentials;
    this.counter = counter;
    this.epochs = epochs;
  }

  void recordEpochs(EpochChain later) {
    missedEpochs += (int) (later.number() - epochs.number() - 1);
    epochs = later;
  }

  /** Returns how many epochs both began and ended before this machine learnt of them. */
  int missedEpochs() {
    return missedEpochs;
  }

  void stage(PublicKeys fresh, boolean restartStream) {
    credentials.add(fresh);
    if (restartStream) {
      rejoinKeys.add(fresh);
    }
  }

  boolean hasAskedToRejoin() {
    return !rejoinKeys.isEmpty();
  }

  void useNamedKeys() {
    keysInUse = namedKeys();
  }

  /**
   * Returns the staged keys, oldest first. A machine that is not a member has them only during the
   * epoch in which it was set up. If a later epoch leaves it out, the simulated operator gives up
   * on it.
   */
  List<PublicKeys> stagedKeys() {
    return hasIntactMemberKeys() || credentials.wasSetUpIn(epochs.number())
        ? credentials.keysAfter(keysInUse)
        : List.of();
  }

  void markRetired() {
    retiredInEpoch = epochs.number();
  }

  @Override
  public ReplicaId id() {
    return credentials.id();
  }

  @Override
  public EpochChain epochs() {
    return epochs;
  }

  @Override
  public boolean usesKeysOf(ClusterConfig cluster) {
    return credentials.isMemberOf(cluster);
  }

  @Override
  public boolean stagedKeysAreNamed() {
    return hasIntactMemberKeys() && keysInUse != null && !keysInUse.equals(namedKeys());
  }

  @Override
  public boolean stagedKeysRestartStream() {
    return rejoinKeys.contains(namedKeys());
  }

  @Override
  public boolean getsNewCounter() {
    return !counter.isPinnedBy(epochs.current());
  }

  @Override
  public boolean hasStagedKeys() {
    return !stagedKeys().isEmpty();
  }

  @Override
  public boolean hasIntactMemberKeys() {
    return credentials.isMemberOf(epochs.current());
  }

  @Override
  public Optional<ClusterConfig> lastConfigAsMember() {
    return credentials.lastEpochAsMember(epochs);
  }

  @Override
  public boolean isFormerMember() {
    return !isMember();
  }

  /** A simulated counter exists only once an epoch pins it, so none is ever staged. */
  @Override
  public boolean hasUnpinnedCounter() {
    return false;
  }

  @Override
  public boolean hasRetired() {
    return retiredInEpoch == epochs.number();
  }

  private PublicKeys namedKeys() {
    return epochs.current().member(id()).keys();
  }
}
