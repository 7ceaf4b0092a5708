package dev.tagma.internal.server;

import dev.tagma.internal.state.RocksStore;
import dev.tagma.internal.state.StateDamage;
import dev.tagma.internal.state.StoredState;
import dev.tagma.internal.util.Clock;
import dev.tagma.internal.util.Folders;
import dev.tagma.internal.util.Halt;
import java.io.IOException;
import java.nio.file.Files;
import java.util.ArrayDeque;
import java.util.Deque;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Makes a damaged state ready for the transfer that mends it. Wrong entries are deleted where they
 * are. After any other damage the store is set aside, for the transfer to copy from.
 */
final class StateRepair {
  private static final Logger LOG = LoggerFactory.getLogger(ReplicaServer.class);
  private static final int REPAIRS_PER_HOUR = 3;
  private static final long HOUR_MILLIS = 3_600_000;

  private final Deque<Long> times = new ArrayDeque<>();

  /** Works on a folder whose store is closed, or throws if repairs have not helped. */
  void prepare(ReplicaFolder folder, StateDamage damage) throws IOException {
    long now = Clock.SYSTEM.elapsedMillis();
    times.removeIf(time -> time < now - HOUR_MILLIS);
    if (times.size() == REPAIRS_PER_HOUR) {
      throw new Halt(damage.getMessage() + ", again after " + REPAIRS_PER_HOUR
          + " repairs within an hour. Check the disk and the memory, and start the replica again");
    }
    times.add(now);
    if (damage.keys().isPresent() && dropWrong(folder, damage)) {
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

  private static boolean dropWrong(ReplicaFolder folder, StateDamage damage) {
    try (RocksStore store = new RocksStore(folder.state())) {
      return StoredState.dropWrong(store, damage);
    } catch (StateDamage further) {
      return false;
    }
  }
}
