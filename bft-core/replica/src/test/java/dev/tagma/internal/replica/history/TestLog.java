package dev.tagma.internal.replica.history;

import dev.tagma.Bytes;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.log.Durability;
import dev.tagma.internal.log.Log;
import dev.tagma.internal.replica.peer.Peers;
import dev.tagma.internal.sim.storage.CrashPoint;
import dev.tagma.internal.sim.storage.MemoryStore;
import dev.tagma.internal.sim.storage.SimDisk;
import dev.tagma.internal.stage.Stage;
import dev.tagma.internal.stage.WorkQueue;
import dev.tagma.internal.state.StoredState;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.SplittableRandom;

/** A new log on a simulated disk, whose log stage runs only when the test says so. */
public final class TestLog {
  public static final int REPLICAS = 4;
  private static final Digest OWNER = Digest.of(Bytes.utf8("owner"));
  private static final Digest START_HISTORY = Digest.of(Bytes.utf8("start"));

  public final Peers peers = new Peers();
  public final StoredState state =
      StoredState.empty(new MemoryStore(new CrashPoint()), 0, START_HISTORY);
  public final ReplayedLog replayed;
  public final LogWriter writer;
  public final DurabilityBarrier barrier;
  private final SimDisk disk = new SimDisk(new SplittableRandom(1), new CrashPoint());
  private final ManualStage logStage = new ManualStage();

  public TestLog() {
    try {
      Log.create(disk, OWNER, 1);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    replayed = replay("first boot");
    writer = new LogWriter(replayed.log(), logStage);
    barrier = new DurabilityBarrier(writer, replayed.log().end(), Runnable::run, peers, REPLICAS);
  }

  /** Passes all records to the log stage, and lets that stage finish. */
  public void sync() {
    barrier.flush();
    runLogStage();
  }

  /** Lets the log stage finish the work that it has been given so far. */
  void runLogStage() {
    for (Runnable task = logStage.queue.next(); task != null; task = logStage.queue.next()) {
      task.run();
    }
  }

  /** Cuts the power, and returns what the next start would find. */
  ReplayedLog replayAfterPowerCut() {
    disk.cutPower();
    return replay("second boot");
  }

  private ReplayedLog replay(String boot) {
    try {
      return ReplayedLog.read(
          state, disk, new Log.Settings(OWNER, Durability.SYNC, boot, Log.SEGMENT_BYTES));
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private static final class ManualStage implements Stage {
    final WorkQueue queue = new WorkQueue();

    @Override
    public void post(Object source, Runnable task) {
      queue.post(source, task);
    }

    @Override
    public void continueWith(Object source, Runnable rest) {
      queue.continueWith(source, rest);
    }

    @Override
    public void whenDrained(Runnable action) {
      queue.whenDrained(action);
    }
  }
}
