package dev.tagma.internal.server;

import dev.tagma.Service;
import dev.tagma.internal.log.Log;
import dev.tagma.internal.stage.Halt;
import dev.tagma.internal.state.StateDamage;
import dev.tagma.internal.usig.daemon.Refusal;
import dev.tagma.internal.util.Clock;
import dev.tagma.internal.util.Folders;
import dev.tagma.internal.util.Text;
import dev.tagma.internal.yaml.Spelling;
import java.io.IOException;
import java.nio.file.Files;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicReference;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * A running replica. It holds the data folder, and keeps a pipeline on it. A damaged state is set
 * aside, and the pipeline opened again, which fetches the state. Any other failure stops the
 * replica.
 */
public final class ReplicaServer implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(ReplicaServer.class);
  private static final int REPAIRS_PER_HOUR = 3;
  private static final long HOUR_MILLIS = 3_600_000;

  private final ReplicaFolder folder;
  private final Service service;
  private final Pipeline.Keys keys;
  private final Deque<Long> repairs = new ArrayDeque<>();
  private final AtomicReference<@Nullable Halt> failure = new AtomicReference<>();
  private final CompletableFuture<@Nullable Void> stopped = new CompletableFuture<>();
  private @Nullable DataLock lock;
  private @Nullable Pipeline pipeline;

  /** Counts the pipelines, so that a late report of damage is not taken for the next one's. */
  private int generation;

  private ReplicaServer(ReplicaFolder folder, Service service) {
    this.folder = folder;
    this.service = service;
    keys = Pipeline.Keys.read(folder);
  }

  /** What is done once a replica has its data folder to itself. */
  public interface Locked {
    void run() throws IOException;
  }

  /** Starts a replica, and returns once it listens. */
  public static ReplicaServer start(ReplicaFolder folder, Service service, Locked locked) {
    ReplicaServer server = new ReplicaServer(folder, service);
    try {
      server.open(locked);
      return server;
    } catch (IOException e) {
      server.close();
      throw new Halt(folder.id() + " cannot start: " + Text.reason(e), e);
    } catch (RuntimeException | Error e) {
      server.close();
      throw e;
    }
  }

  /**
   * Returns a future that completes when the replica has stopped, with a {@link Halt} if it failed.
   */
  public CompletableFuture<@Nullable Void> stopped() {
    return stopped.copy();
  }

  @Override
  public synchronized void close() {
    boolean interrupted = Thread.interrupted();
    closePipeline();
    try (DataLock held = lock) {
      lock = null;
    } catch (IOException e) {
      failToStop(e);
    }
    Halt cause = failure.get();
    if (cause == null) {
      stopped.complete(null);
    } else {
      stopped.completeExceptionally(cause);
    }
    if (interrupted) {
      Thread.currentThread().interrupt();
    }
  }

  private synchronized void open(Locked locked) throws IOException {
    if (!Files.isDirectory(folder.log())) {
      throw Log.lost("the log in " + folder.log() + " is missing");
    }
    DataLock held = DataLock.acquire(folder.data());
    lock = held;
    locked.run();
    try {
      openPipeline();
    } catch (StateDamage damage) {
      repair(damage);
    }
    held.announceListening();
    LOG.info(
        "{} listens on {}: {}, f={}, durability {}, {}",
        folder.id(),
        folder.listen(),
        Spelling.of(folder.cluster().protocol()),
        folder.cluster().f(),
        Spelling.of(folder.durability()),
        folder.cluster().protocol().needsUsig()
            ? "usig " + Spelling.of(folder.usig().backend())
            : folder.cluster().isWitness(folder.id()) ? "a witness" : "an executor");
  }

  private void openPipeline() throws IOException {
    int current = ++generation;
    Pipeline opened = new Pipeline(folder, cause -> onFailure(current, cause));
    pipeline = opened;
    opened.open(keys, service);
  }

  private void closePipeline() {
    if (pipeline != null) {
      pipeline.close(this::failToStop);
      pipeline = null;
    }
  }

  /** Runs on the stage that failed, which cannot wait for itself to end. */
  private void onFailure(int failedGeneration, Throwable cause) {
    if (!(cause instanceof StateDamage)) {
      record(cause);
    }
    Runnable next = cause instanceof StateDamage damage
        ? () -> repairOrStop(failedGeneration, damage)
        : this::close;
    new Thread(next, "tagma-" + folder.id().index() + "-stop").start();
  }

  private synchronized void repairOrStop(int failedGeneration, StateDamage damage) {
    if (pipeline != null && failedGeneration == generation) {
      try {
        repair(damage);
      } catch (IOException | RuntimeException | Error e) {
        record(e);
        close();
      }
    }
  }

  private void repair(StateDamage damage) throws IOException {
    closePipeline();
    // After a failed sync, the log must not be opened again as if nothing had happened.
    if (failure.get() != null) {
      throw damage;
    }
    long now = Clock.SYSTEM.elapsedMillis();
    repairs.removeIf(time -> time < now - HOUR_MILLIS);
    if (repairs.size() == REPAIRS_PER_HOUR) {
      throw new Halt(damage.getMessage() + ", again after " + REPAIRS_PER_HOUR
          + " repairs within an hour. Check the disk and the memory, and start the replica again");
    }
    repairs.add(now);
    LOG.error(
        "{}. It is moved to {}, and fetched again from the other replicas",
        damage.getMessage(),
        folder.damagedState());
    if (Files.exists(folder.state())) {
      if (Files.exists(folder.damagedState())) {
        Folders.delete(folder.damagedState());
      }
      Files.move(folder.state(), folder.damagedState());
      Folders.sync(folder.data());
    }
    openPipeline();
  }

  private void record(Throwable cause) {
    boolean explained = cause instanceof Halt || cause instanceof Refusal;
    Halt halt =
        new Halt(folder.id() + " stopped: " + (explained ? cause.getMessage() : cause), cause);
    if (failure.compareAndSet(null, halt)) {
      // What does not explain itself is a bug, whose trace is needed.
      LOG.error("{}", halt.getMessage(), explained ? cause.getCause() : cause);
    }
  }

  private void failToStop(Exception cause) {
    failure.compareAndSet(
        null, new Halt(folder.id() + " did not stop cleanly: " + Text.reason(cause), cause));
  }
}
