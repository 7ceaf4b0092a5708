package dev.tagma.internal.execution.reconfig;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.epoch.ChangeAuthors;
import dev.tagma.internal.epoch.ConfigChange;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.state.LayeredState;
import dev.tagma.internal.state.SystemKeys;
import java.util.Optional;
import java.util.OptionalLong;

/**
 * The part of the state machine that ends an epoch, and that notes what must happen at the end of
 * the running slot. Everything that lasts longer than that slot is in the state.
 */
public final class EpochCloser {
  private final ClusterConfig cluster;
  private final LayeredState state;
  private boolean checkpointIsDue;
  private OptionalLong newTime = OptionalLong.empty();

  public EpochCloser(ClusterConfig cluster, LayeredState state) {
    this.cluster = cluster;
    this.state = state;
  }

  /**
   * Returns whether an admin command or the closing of the epoch has made a checkpoint due since
   * the last call.
   */
  public boolean consumeCheckpointDue() {
    boolean due = checkpointIsDue;
    checkpointIsDue = false;
    return due;
  }

  /** Returns the new agreed time, if an admin command has asked for one since the last call. */
  public OptionalLong consumeNewTime() {
    OptionalLong time = newTime;
    newTime = OptionalLong.empty();
    return time;
  }

  /**
   * Drops the checkpoint and the new time that the running slot has asked for, because that slot is
   * being rolled back.
   */
  public void reset() {
    checkpointIsDue = false;
    newTime = OptionalLong.empty();
  }

  /**
   * Returns the configuration change that has closed this epoch, or nothing if the epoch is still
   * open.
   */
  public Optional<ConfigChange> closingChange() {
    return SystemKeys.changeEndingEpoch(cluster, Optional.ofNullable(state.get(SystemKeys.CHANGE)));
  }

  /** Makes a checkpoint due at the end of the running slot. */
  void requestCheckpoint() {
    checkpointIsDue = true;
  }

  /**
   * Throws {@link ConfigException} if an earlier operation of the running slot has ended the epoch.
   */
  void requireOpen() {
    ConfigException.require(closingChange().isEmpty(), "another change has come first");
  }

  /**
   * Closes the epoch at the end of the running slot, by writing a change and the resulting
   * configuration to the state.
   *
   * <p>Proposals and grants lapse if admins have made the change. They outlast an epoch that a
   * recovery ends, which changes nothing but one replica's keys. Any replica can force such epochs,
   * and could otherwise make each proposal to replace it lapse before the admins have seen it.
   *
   * @param time the value to which the agreed time is set back, or empty to leave it
   * @throws ConfigException if the change is invalid, or another change has already closed the
   *     epoch
   */
  void close(ConfigChange change, ChangeAuthors authors, OptionalLong time) {
    requireOpen();
    ClusterConfig next = change.applyTo(cluster);
    state.put(SystemKeys.CONFIGURATION, Bytes.of(next.encode()));
    state.put(SystemKeys.CHANGE, Bytes.of(change.withAuthors(authors).encode()));
    if (cluster.rules().hasProposals() && authors.proposer().replica().isEmpty()) {
      new OpenProposals(state).removeAll();
      new Grants(cluster, state).removeAll();
    }
    newTime = time;
    requestCheckpoint();
  }
}
