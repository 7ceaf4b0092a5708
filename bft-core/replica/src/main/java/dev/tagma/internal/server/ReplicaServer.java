package dev.tagma.internal.server;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.error.FatalException;
import dev.tagma.internal.failure.FailureKind;
import dev.tagma.internal.lifecycle.LifecycleState;
import dev.tagma.internal.lifecycle.RecoveryDriver;
import dev.tagma.internal.lifecycle.ReplicaLifecycle;
import dev.tagma.internal.log.Log;
import dev.tagma.internal.metrics.AlarmFile;
import dev.tagma.internal.metrics.BasicMetrics;
import dev.tagma.internal.metrics.DiskSpaceSampler;
import dev.tagma.internal.metrics.MetricsEndpoint;
import dev.tagma.internal.metrics.PrometheusMetrics;
import dev.tagma.internal.metrics.ReplicaMetrics;
import dev.tagma.internal.process.DataLock;
import dev.tagma.internal.process.FileLimit;
import dev.tagma.internal.process.Server;
import dev.tagma.internal.server.folder.RecoveryFiles;
import dev.tagma.internal.server.folder.ReplicaFolder;
import dev.tagma.internal.server.service.ServiceSource;
import dev.tagma.internal.text.Text;
import dev.tagma.internal.time.Clock;
import java.io.IOException;
import java.nio.file.Files;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * A running replica. It locks the data folder, serves the metrics, and drives the
 * {@link ReplicaLifecycle}, one event at a time. Any failure that the life cycle does not survive
 * stops it.
 */
public final class ReplicaServer implements Server {
  private static final Logger LOG = LoggerFactory.getLogger(ReplicaServer.class);

  /**
   * The file descriptors reserved for the event loops, and for files that are open only briefly.
   */
  private static final int OTHER_FILES = 24;

  /**
   * The folder as it was at the start. Later epochs change neither its paths nor its replica id.
   */
  private final ReplicaFolder folder;

  /** The first failure that has stopped the replica, or null if there has been none. */
  private final AtomicReference<@Nullable FatalException> failure = new AtomicReference<>();

  private final CompletableFuture<@Nullable Void> stopped = new CompletableFuture<>();
  private FileLimit.@Nullable Reservation reservedFiles;
  private @Nullable DataLock lock;
  private @Nullable MetricsEndpoint endpoint;
  private @Nullable ServerProcess process;
  private volatile @Nullable ReplicaLifecycle lifecycle;

  private ReplicaServer(ReplicaFolder folder) {
    this.folder = folder;
  }

  /**
   * Starts a replica, and returns once it listens. A replica that waits for an epoch to name its
   * staged keys does not listen, and is returned once it has begun to dial the members.
   *
   * @param claim is run once the data folder has been locked, before the log and the state are
   *     opened
   */
  public static ReplicaServer start(
      ReplicaFolder folder,
      ServiceSource services,
      RestartPolicy restartPolicy,
      DataLock.AcquiredCallback claim) {
    ReplicaServer server = new ReplicaServer(folder);
    try {
      server.open(services, restartPolicy, claim);
      return server;
    } catch (IOException e) {
      server.close();
      throw new FatalException(folder.id() + " cannot start: " + Text.reason(e), e);
    } catch (RuntimeException | Error e) {
      server.close();
      throw e;
    }
  }

  /**
   * Returns a future that completes when the replica has stopped, with a {@link FatalException} if
   * it failed.
   */
  @Override
  public CompletableFuture<@Nullable Void> stopped() {
    return stopped.copy();
  }

  /**
   * Returns whether the replica has stopped in order to recover, and its process should be started
   * again.
   */
  public boolean awaitsRestart() {
    return lifecycle().state() == LifecycleState.AWAITING_RESTART;
  }

  @Override
  public synchronized void close() {
    boolean interrupted = Thread.interrupted();
    try (FileLimit.Reservation reserved = reservedFiles;
        DataLock held = lock;
        MetricsEndpoint served = endpoint;
        ServerProcess running = process) {
      endpoint = null;
      lock = null;
    } catch (IOException e) {
      recordCloseFailure(e);
    }
    FatalException cause = failure.get();
    if (cause == null) {
      stopped.complete(null);
    } else {
      stopped.completeExceptionally(cause);
    }
    if (interrupted) {
      Thread.currentThread().interrupt();
    }
  }

  private synchronized void open(
      ServiceSource services, RestartPolicy restartPolicy, DataLock.AcquiredCallback claim)
      throws IOException {
    RecoveryFiles recoveryFiles = new RecoveryFiles(folder.path());
    // This comes before the data folder is created, which would hide that its disk is not mounted.
    if (!folder.hasStagedKeys() && !Files.isDirectory(folder.log()) && !recoveryFiles.isDue()) {
      throw Log.lost("the log in " + folder.log() + " is missing");
    }
    // The store's descriptors count twice, because during a repair the damaged store is open beside
    // the new one.
    reservedFiles = FileLimit.PROCESS.reserve(Log.OPEN_SEGMENTS
        + 2 * FileLimit.PROCESS.storeFiles()
        + folder.cluster().size()
        + OTHER_FILES);
    DataLock held = DataLock.acquire(Files.createDirectories(folder.data(), KeyFolder.OWNER_ONLY));
    lock = held;
    claim.onAcquired();
    AlarmFile alarms = new AlarmFile(folder.alarmFile());
    ReplicaMetrics metrics = folder
        .settings()
        .metrics()
        .flatMap(address -> serveMetrics(address, alarms))
        .orElseGet(() -> new BasicMetrics(alarms));
    metrics.alarm().ifPresent(alarm -> LOG.error("ALARM: {}", alarm));
    RecoveryDriver recoveries =
        new RecoveryDriver(folder.id(), recoveryFiles, Clock.SYSTEM, metrics::onRecovery);
    process = new ServerProcess(
        folder, services, restartPolicy, metrics, recoveries, new EventDelivery());
    lifecycle = new ReplicaLifecycle(process, recoveries, Clock.SYSTEM);
    lifecycle().start();
    requireNotRemoved();
    held.announceListening();
  }

  /**
   * Starts the metrics endpoint. A failure to listen is only a warning, since a replica without
   * metrics is more useful than a replica that is down.
   */
  private Optional<ReplicaMetrics> serveMetrics(Address address, AlarmFile alarms) {
    PrometheusMetrics prometheus = new PrometheusMetrics(
        folder.id(),
        folder.cluster(),
        alarms,
        List.of(
            new DiskSpaceSampler("log", folder.log(), Clock.SYSTEM),
            new DiskSpaceSampler("state", folder.state(), Clock.SYSTEM)),
        Clock.SYSTEM);
    try {
      endpoint = new MetricsEndpoint(address, prometheus);
      return Optional.of(prometheus);
    } catch (IOException e) {
      LOG.warn(
          "{} serves no metrics, since it cannot listen on {}: {}",
          folder.id(),
          address,
          Text.reason(e));
      return Optional.empty();
    }
  }

  private ReplicaLifecycle lifecycle() {
    return requireNonNull(lifecycle);
  }

  /** Delivers an event to the life cycle, and stops the replica if that ends or fails. */
  private synchronized void deliver(BooleanSupplier isModeOpen, ReplicaLifecycle.Event event) {
    if (!isModeOpen.getAsBoolean()) {
      return;
    }
    try {
      event.deliverTo(lifecycle());
      requireNotRemoved();
    } catch (IOException e) {
      recordFailure(new FatalException("its folder cannot be written: " + Text.reason(e), e));
    } catch (RuntimeException | Error e) {
      recordFailure(e);
    }
    if (failure.get() != null || lifecycle().state().hasEnded()) {
      close();
    }
  }

  private void requireNotRemoved() {
    if (lifecycle().state() == LifecycleState.REMOVED) {
      throw new FatalException(folder.id() + " is not a member in epoch "
          + requireNonNull(process).membership().epochs().number() + "; its folder may be deleted");
    }
  }

  /**
   * Runs a task on a new thread. Closing a mode waits for the mode's threads to end, so none of
   * those threads can do the closing.
   */
  private void inBackground(Runnable task) {
    Thread thread = new Thread(task, "tagma-" + folder.id().index() + "-keeper");
    thread.setDaemon(false);
    thread.start();
  }

  /** Records and prints the failure that stops the replica, unless one is recorded already. */
  private void recordFailure(Throwable cause) {
    boolean isUnexpected = FailureKind.of(cause) == FailureKind.UNEXPECTED;
    FatalException fatal = new FatalException(
        folder.id() + " stopped: " + (isUnexpected ? cause : cause.getMessage()), cause);
    if (failure.compareAndSet(null, fatal)) {
      LOG.error("{}", fatal.getMessage(), isUnexpected ? cause : cause.getCause());
    }
  }

  private void recordCloseFailure(Exception cause) {
    failure.compareAndSet(
        null,
        new FatalException(folder.id() + " did not stop cleanly: " + Text.reason(cause), cause));
  }

  /** Takes the events of the modes off their threads, and brings them to the life cycle. */
  private final class EventDelivery implements ServerProcess.Owner {
    @Override
    public void post(BooleanSupplier isModeOpen, ReplicaLifecycle.Event event) {
      inBackground(() -> deliver(isModeOpen, event));
    }

    @Override
    public void onModeFailed(BooleanSupplier isModeOpen, Throwable cause) {
      if (cause instanceof RuntimeException survivable && lifecycle().survives(cause)) {
        post(isModeOpen, current -> current.onFailure(survivable));
      } else {
        // It is recorded at once, and even if the mode is being closed for a new epoch. Otherwise
        // the next mode could open the log again after a failed sync.
        recordFailure(cause);
        inBackground(ReplicaServer.this::close);
      }
    }

    @Override
    public void onCloseFailed(Exception cause) {
      recordCloseFailure(cause);
    }

    @Override
    public void requireNoFailure() {
      FatalException cause = failure.get();
      if (cause != null) {
        throw cause;
      }
    }
  }
}
