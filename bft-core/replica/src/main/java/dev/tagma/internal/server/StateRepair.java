package dev.tagma.internal.server;

import dev.tagma.internal.error.FatalException;
import dev.tagma.internal.folder.Folders;
import dev.tagma.internal.server.folder.ReplicaFolder;
import dev.tagma.internal.state.StoredState;
import dev.tagma.internal.store.RocksStore;
import dev.tagma.internal.store.StateDamageException;
import dev.tagma.internal.time.Clock;
import java.io.IOException;
import java.nio.file.Files;
import java.util.ArrayDeque;
import java.util.Deque;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Prepares a damaged state for the state transfer that repairs it. If the damage is confined to
 * known entries, those entries are deleted in place. Otherwise the whole store is moved aside, and
 * the transfer copies its intact parts.
 */
final class StateRepair {
  private static final Logger LOG = LoggerFactory.getLogger(StateRepair.class);
  private static final int REPAIRS_PER_HOUR = 3;
  private static final long HOUR_MILLIS = 3_600_000;

  /** When each repair of the last hour began, in elapsed milliseconds. */
  private final Deque<Long> repairTimes = new ArrayDeque<>();

  /**
   * Prepares the repair of a replica's state. The store must be closed.
   *
   * @throws FatalException if there have already been three repairs within an hour, which suggests
   *     faulty hardware
   */
  void prepare(ReplicaFolder folder, StateDamageException damage) throws IOException {
    long now = Clock.SYSTEM.elapsedMillis();
    repairTimes.removeIf(time -> time < now - HOUR_MILLIS);
    if (repairTimes.size() == REPAIRS_PER_HOUR) {
      throw new FatalException(damage.getMessage() + ", again after " + REPAIRS_PER_HOUR
          + " repairs within an hour. Check the disk and the memory, and start the replica again");
    }
    repairTimes.add(now);
    if (damage.keys().isPresent() && deleteDamagedEntries(folder, damage)) {
      LOG.error("{}. What is wrong is fetched again from the other replicas", damage.getMessage());
      return;
    }
    LOG.error(
        "{}. It is moved to {}, and what is wrong in it is fetched again from the other replicas",
        damage.getMessage(),
        folder.damagedState());
    if (Files.exists(folder.state())) {
      Folders.delete(folder.damagedState());
      Files.move(folder.state(), folder.damagedState());
      Folders.sync(folder.data());
    }
  }

  /** Deletes the damaged entries in place, and returns false if that was not possible. */
  private static boolean deleteDamagedEntries(ReplicaFolder folder, StateDamageException damage) {
    try (RocksStore store = new RocksStore(folder.state())) {
      return StoredState.deleteWrongEntries(store, damage);
    } catch (StateDamageException further) {
      return false;
    }
  }
}
