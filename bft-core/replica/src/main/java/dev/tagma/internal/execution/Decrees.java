package dev.tagma.internal.execution;

import dev.tagma.Bytes;
import dev.tagma.Caller;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.epoch.Change;
import dev.tagma.internal.epoch.Decree;
import dev.tagma.internal.message.Result;
import dev.tagma.internal.state.LayeredState;
import dev.tagma.internal.state.Platform;
import dev.tagma.internal.yaml.ConfigException;
import java.util.Optional;
import java.util.OptionalLong;

/**
 * Carries out admins' operations. It keeps nothing but what the slot that is running has decreed.
 */
final class Decrees {
  private static final Result DENIED =
      new Result(Result.Kind.DENIED, Bytes.utf8("only an admin may do this"));

  private final Cluster cluster;
  private final LayeredState state;
  private boolean checkpointIsDue;
  private OptionalLong newTime = OptionalLong.empty();

  Decrees(Cluster cluster, LayeredState state) {
    this.cluster = cluster;
    this.state = state;
  }

  Result run(Bytes payload, Caller caller, long slot) {
    if (caller.role() != Caller.Role.ADMIN) {
      return DENIED;
    }
    try {
      if (Decoder.decode(payload, Decree::read) instanceof Decree.Reconfigure reconfigure) {
        ConfigException.require(slot <= reconfigure.lastSlot(), "the change was ordered too late");
        ConfigException.require(
            reconfigure.time().isEmpty() || cluster.rules().letsAdminsSetTime(),
            "setting the time needs execution version 2; run 'tagma admin upgrade' first");
        close(reconfigure.change());
        newTime = reconfigure.time();
      }
    } catch (MalformedException | ConfigException e) {
      return Result.failed(String.valueOf(e.getMessage()));
    }
    checkpointIsDue = true;
    return Result.done(new Encoder().number(slot).toBytes());
  }

  /** Returns whether a decree has run since the last call. */
  boolean takeCheckpoint() {
    boolean due = checkpointIsDue;
    checkpointIsDue = false;
    return due;
  }

  /** Returns the time that a decree has set since the last call. */
  OptionalLong takeTime() {
    OptionalLong time = newTime;
    newTime = OptionalLong.empty();
    return time;
  }

  /** Forgets what the slot that is running has decreed, since it is being undone. */
  void forget() {
    checkpointIsDue = false;
    newTime = OptionalLong.empty();
  }

  /** Returns the change that has ended this epoch, if one has. */
  Optional<Change> ending() {
    return Platform.changeEnding(cluster, Optional.ofNullable(state.get(Platform.CHANGE)));
  }

  /**
   * Ends the epoch at this slot.
   *
   * @throws ConfigException if the change is refused
   */
  void close(Change change) {
    ConfigException.require(ending().isEmpty(), "another change has come first");
    Cluster next = change.applyTo(cluster);
    state.put(Platform.CONFIGURATION, Bytes.of(next.encode()));
    state.put(Platform.CHANGE, Bytes.of(change.encode()));
    checkpointIsDue = true;
  }
}
