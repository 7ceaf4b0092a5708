package dev.tagma.internal.execution.reconfig;

import dev.tagma.Bytes;
import dev.tagma.Caller;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.epoch.AdminCommand;
import dev.tagma.internal.epoch.ConfigChange;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.message.Result;
import dev.tagma.internal.state.LayeredState;
import dev.tagma.internal.state.SystemKeys;
import java.util.Optional;
import java.util.OptionalLong;

/**
 * The part of the state machine that executes admin commands and closes the epoch. Its fields hold
 * only what must happen at the end of the running slot. Everything that lasts longer is in the
 * state.
 */
public final class AdminCommandExecutor {
  private static final Result DENIED =
      new Result(Result.Kind.DENIED, Bytes.utf8("only an admin may do this"));

  private final ClusterConfig cluster;
  private final LayeredState state;
  private boolean checkpointIsDue;
  private OptionalLong newTime = OptionalLong.empty();

  public AdminCommandExecutor(ClusterConfig cluster, LayeredState state) {
    this.cluster = cluster;
    this.state = state;
  }

  /**
   * Executes an encoded admin command. If the command succeeds, a checkpoint is due at the end of
   * this slot, and the result is the slot's number.
   */
  public Result run(Bytes payload, Caller caller, long slot) {
    if (caller.role() != Caller.Role.ADMIN) {
      return DENIED;
    }
    try {
      if (Decoder.decode(payload, in -> AdminCommand.read(in, cluster.rules()))
          instanceof AdminCommand.Reconfigure reconfigure) {
        ConfigException.require(slot <= reconfigure.lastSlot(), "the change was ordered too late");
        closeEpoch(reconfigure.change());
        newTime = reconfigure.time();
      }
    } catch (MalformedException | ConfigException e) {
      return Result.failed(String.valueOf(e.getMessage()));
    }
    checkpointIsDue = true;
    return Result.done(new Encoder().number(slot).toBytes());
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

  /**
   * Closes the epoch at the end of the running slot, by writing a change and the resulting
   * configuration to the state.
   *
   * @throws ConfigException if the change is invalid, or another change has already closed the
   *     epoch
   */
  void closeEpoch(ConfigChange change) {
    ConfigException.require(closingChange().isEmpty(), "another change has come first");
    ClusterConfig next = change.applyTo(cluster);
    state.put(SystemKeys.CONFIGURATION, Bytes.of(next.encode()));
    state.put(SystemKeys.CHANGE, Bytes.of(change.encode()));
    checkpointIsDue = true;
  }
}
