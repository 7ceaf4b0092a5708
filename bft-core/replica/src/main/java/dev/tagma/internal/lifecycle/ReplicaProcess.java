package dev.tagma.internal.lifecycle;

import dev.tagma.internal.cluster.PublicKeys;
import dev.tagma.internal.epoch.EpochChain;
import dev.tagma.internal.replica.Replica;
import dev.tagma.internal.store.StateDamageException;
import java.io.IOException;

/**
 * The I/O that a {@link ReplicaLifecycle} asks for. The server does it on a folder, threads and
 * sockets, and the simulator on a simulated machine.
 *
 * <p>Each {@code open} method starts the <i>mode</i> of one {@link LifecycleState}: the threads,
 * connections and files of that state. At most one mode is open at a time.
 */
public interface ReplicaProcess {
  /** Returns the replica's keys and epochs as they are now. */
  Membership membership();

  /** Durably adds later epochs to those that the replica knows. A mode may be open. */
  void recordEpochs(EpochChain later) throws IOException;

  /**
   * Puts into use whatever is staged and named by the current epoch.
   *
   * @param withEmptyLog whether to replace the log by an empty one first
   */
  void promoteStaged(boolean withEmptyLog) throws IOException;

  /** Opens the mode of {@link LifecycleState#MEMBER}, and returns the running replica. */
  Replica openMember() throws IOException;

  /** Stages fresh keys, has the open member ask for an epoch that names them, and returns them. */
  PublicKeys requestKeyRenewal() throws IOException;

  /**
   * Stages fresh keys, opens the mode of {@link LifecycleState#REJOINING} with them, and returns
   * them.
   */
  PublicKeys openRejoining() throws IOException;

  /**
   * Opens the mode of {@link LifecycleState#JOINING}. Members accept only keys that their epoch
   * names, and any staged set may be the one, so each attempt dials them with another set.
   *
   * @param attempt selects the staged keys, round-robin from the newest at 0
   */
  void openJoining(int attempt) throws IOException;

  /** Opens the mode of {@link LifecycleState#RETIRING}. */
  void openRetiring() throws IOException;

  /**
   * Closes the open mode, if there is one. It throws if the mode has failed in a way that the life
   * cycle has not been told of, since a log must not be opened again after a failed sync.
   */
  void closeMode();

  /**
   * Deletes the entries that the damage names from the state, and returns false if that is not
   * possible.
   */
  boolean deleteWrongEntries(StateDamageException damage);

  /** Moves the whole state aside, where a state transfer can copy its intact parts. */
  void setStateAside(StateDamageException damage) throws IOException;

  /**
   * Records that the replica has finished retiring in the current epoch. The record is not synced,
   * so after a power cut the replica may have to retire again.
   */
  void markRetired() throws IOException;

  /**
   * Records that the replica has stopped in order to recover, which makes that recovery due.
   * Returns whether something will restart the process. If not, the replica recovers within this
   * process.
   */
  boolean markStoppedForRecovery() throws IOException;

  /** Reports that the stored state has been found damaged, and is about to be repaired. */
  void onStateDamaged(StateDamageException damage);

  /** Reports a failure, other than damage to the state, after which the replica stays up. */
  void onFailureSurvived(RuntimeException cause);
}
