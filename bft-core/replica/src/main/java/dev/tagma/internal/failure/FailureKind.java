package dev.tagma.internal.failure;

import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.error.FatalException;
import dev.tagma.internal.log.Log;
import dev.tagma.internal.state.StoredState;
import dev.tagma.internal.store.StateDamageException;
import dev.tagma.internal.usig.daemon.CounterRefusedException;
import java.io.UncheckedIOException;

/** What an exception means for a replica or a command. */
public enum FailureKind {
  /** The stored state fails its checks. A state transfer can repair it. */
  DAMAGED_STATE,

  /** The log is missing or damaged, or has forgotten something that the replica has said. */
  LOST_LOG,

  /** The stored state passes its checks, but belongs to another configuration. */
  FOREIGN_STATE,

  /** The trusted counter refuses to work, and will go on refusing. */
  COUNTER_REFUSED,

  /**
   * The message names something that an operator must put right, such as a setting or a full disk.
   */
  OPERATIONAL,

  /**
   * Nobody expected this exception, so its stack trace is needed. It comes from a bug, or from
   * stored data that an intruder has forged.
   */
  UNEXPECTED;

  public static FailureKind of(Throwable failure) {
    if (failure instanceof StateDamageException) {
      return DAMAGED_STATE;
    }
    if (failure instanceof Log.LogLostException) {
      return LOST_LOG;
    }
    if (failure instanceof StoredState.ConfigMismatchException) {
      return FOREIGN_STATE;
    }
    if (failure instanceof CounterRefusedException) {
      return COUNTER_REFUSED;
    }
    return failure instanceof FatalException
            || failure instanceof ConfigException
            || failure instanceof UncheckedIOException
        ? OPERATIONAL
        : UNEXPECTED;
  }
}
