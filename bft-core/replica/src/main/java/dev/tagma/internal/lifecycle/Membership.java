package dev.tagma.internal.lifecycle;

import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.epoch.EpochChain;
import java.util.Optional;

/**
 * How the keys that a replica holds relate to the epochs that it knows. An implementation gives the
 * facts, and the default methods are the rules that follow from them.
 *
 * <p>A replica has one set of keys <i>in use</i>, and may have <i>staged</i> sets, which wait for
 * an epoch to name them.
 */
public interface Membership {

  ReplicaId id();

  EpochChain epochs();

  /** Returns whether a configuration names the keys that are in use. */
  boolean usesKeysOf(ClusterConfig cluster);

  /** Returns whether the current epoch names a set of the staged keys. */
  boolean stagedKeysAreNamed();

  /**
   * Returns whether the staged keys that the epoch names were made to rejoin with, after the log
   * was given up.
   */
  boolean stagedKeysRestartStream();

  /**
   * Returns whether the current epoch gives the replica a counter on which it has no stream yet.
   */
  boolean getsNewCounter();

  boolean hasStagedKeys();

  /**
   * Returns whether the current epoch names this replica's keys, and those are neither missing nor
   * damaged.
   */
  boolean hasIntactMemberKeys();

  /**
   * Returns the configuration of the last epoch that named the signing key in use. Returns empty if
   * no epoch did, or if that key is missing or damaged.
   */
  Optional<ClusterConfig> lastConfigAsMember();

  /**
   * Returns whether an earlier epoch names the keys in use, and the replica is not a member now.
   */
  boolean isFormerMember();

  /**
   * Returns whether a trusted counter is staged together with keys, and the current epoch pins no
   * staged counter.
   */
  boolean hasUnpinnedCounter();

  /** Returns whether the replica has finished retiring in the current epoch. */
  boolean hasRetired();

  /** Returns whether the current epoch names this replica's keys, in use or staged. */
  default boolean isMember() {
    return stagedKeysAreNamed() || usesKeysOf(epochs().current());
  }

  /**
   * Returns whether the replica was a member in the previous epoch, is not one now, and must still
   * serve its state to the new members.
   */
  default boolean isRetiring() {
    return !isMember() && epochs().previous().filter(this::usesKeysOf).isPresent() && !hasRetired();
  }

  /**
   * Returns whether the replica gets an empty log as it enters the current epoch. Only staged keys
   * allow that, because they have signed no vote that the replica could forget. Even with such
   * keys, a log is kept if it holds a counter's stream that goes on in this epoch.
   */
  default boolean startsWithEmptyLog() {
    return stagedKeysAreNamed()
        && (!epochs().current().protocol().needsUsig()
            || stagedKeysRestartStream()
            || getsNewCounter());
  }

  /**
   * Returns whether a recovering replica may ask for its replica id back, because it lacks the keys
   * that the epoch names for that id.
   *
   * <p>It must not compete with a replacement that an admin has installed. A replacement has
   * another counter or another address, whereas a key renewal changes neither. A replica that has
   * never been a member and has a staged counter is itself a replacement, and waits for the admin.
   */
  default boolean mayReclaimId() {
    if (hasIntactMemberKeys() || !epochs().current().allowsRekeyConnectionsFrom(id())) {
      return false;
    }
    return lastConfigAsMember()
        .map(last ->
            epochs().current().hasSameCounter(id(), last) && !epochs().hasMoved(id(), last.epoch()))
        .orElseGet(() -> !hasUnpinnedCounter());
  }
}
