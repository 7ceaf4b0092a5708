package dev.tagma.internal.server;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.crypto.StagingFolder;
import dev.tagma.internal.epoch.EpochChain;
import dev.tagma.internal.epoch.EpochFolder;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.error.FatalException;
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
import dev.tagma.internal.replica.time.SteadyClock;
import dev.tagma.internal.server.folder.RecoveryFiles;
import dev.tagma.internal.server.folder.ReplicaFolder;
import dev.tagma.internal.server.folder.StagedFiles;
import dev.tagma.internal.server.service.ServiceSource;
import dev.tagma.internal.store.StateDamageException;
import dev.tagma.internal.text.Text;
import dev.tagma.internal.time.Clock;
import dev.tagma.internal.usig.daemon.CounterRefusedException;
import dev.tagma.internal.yaml.EnumNames;
import java.io.IOException;
import java.nio.file.Files;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * A running replica. It locks the data folder, and opens a new {@link ReplicaMode} for each epoch.
 *
 * <p>If the state is found damaged, the server closes the store, prepares the repair, and opens the
 * mode again, which fetches the damaged parts from peers. During a recovery, a failure that an
 * intruder may have caused makes the replica abandon its log. Any other failure stops the replica.
 */
public final class ReplicaServer implements Server {
  private static final Logger LOG = LoggerFactory.getLogger(ReplicaServer.class);

  /**
   * The file descriptors reserved for the event loops, and for files that are open only briefly.
   */
  private static final int OTHER_FILES = 24;

  private final ServiceSource services;
  private final RestartPolicy restartPolicy;
  private final StoreHolder store;
  private final AlarmFile alarms;
  private final SteadyClock steadyClock = new SteadyClock(Clock.SYSTEM);
  private final CounterDaemonLauncher counterDaemon = new CounterDaemonLauncher();
  private final StateRepair repairs = new StateRepair();
  /** The first failure that has stopped the replica, or null if there has been none. */
  private final AtomicReference<@Nullable FatalException> failure = new AtomicReference<>();

  private final CompletableFuture<@Nullable Void> stopped = new CompletableFuture<>();
  private volatile ReplicaFolder folder;
  private FileLimit.@Nullable Reservation reservedFiles;
  private @Nullable DataLock lock;

  private @Nullable ReplicaMode mode;
  private ReplicaMetrics metrics;
  private @Nullable MetricsEndpoint endpoint;
  private @Nullable RecoveryDriver recoveryDriver;
  private volatile boolean awaitsRestart;

  /**
   * The number of the current mode, which rises each time a mode is opened. Callbacks carry their
   * mode's number, so that a late callback from a closed mode is not applied to its successor.
   */
  private int generation;

  private ReplicaServer(ReplicaFolder folder, ServiceSource services, RestartPolicy restartPolicy) {
    this.restartPolicy = restartPolicy;
    this.folder = folder;
    this.services = services;
    store = new StoreHolder(folder.state());
    alarms = new AlarmFile(folder.alarmFile());
    metrics = new BasicMetrics(alarms);
  }

  private interface Step {
    void run() throws IOException;
  }

  /**
   * Starts a replica, and returns once it listens.
   *
   * @param claim is run once the data folder has been locked
   */
  public static ReplicaServer start(
      ReplicaFolder folder,
      ServiceSource services,
      RestartPolicy restartPolicy,
      DataLock.AcquiredCallback claim) {
    ReplicaServer server = new ReplicaServer(folder, services, restartPolicy);
    try {
      server.open(claim);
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
    return awaitsRestart;
  }

  @Override
  public synchronized void close() {
    boolean interrupted = Thread.interrupted();
    closeModeAndStore();
    try (FileLimit.Reservation reserved = reservedFiles;
        DataLock held = lock;
        CounterDaemonLauncher child = counterDaemon;
        MetricsEndpoint served = endpoint) {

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

  private synchronized void open(DataLock.AcquiredCallback claim) throws IOException {
    if (StagingFolder.of(folder.path()).keys().isEmpty()
        && !Files.isDirectory(folder.log())
        && !new RecoveryFiles(folder.path()).isDue()) {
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

    metrics.alarm().ifPresent(alarm -> LOG.error("ALARM: {}", alarm));
    folder.settings().metrics().ifPresent(this::serveMetrics);
    recoveryDriver = new RecoveryDriver(folder.path(), restartPolicy, metrics);
    recoveryDriver.beginIfDue(folder);
    openOrRepair();
    held.announceListening();
  }

  /**
   * Starts the metrics endpoint. A failure to listen is only a warning, since a replica without
   * metrics is more useful than a replica that is down.
   */
  private void serveMetrics(Address address) {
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
      metrics = prometheus;
    } catch (IOException e) {
      LOG.warn(
          "{} serves no metrics, since it cannot listen on {}: {}",
          folder.id(),
          address,
          Text.reason(e));
    }
  }

  private void openOrRepair() throws IOException {
    try {
      openMode();
    } catch (StateDamageException damage) {
      repair(damage);
    } catch (RuntimeException e) {
      if (!(mode instanceof MemberMode && recoveryDriver().shouldAbandonLog(e))) {
        throw e;
      }
      abandonLog(e);
    }
  }

  /**
   * Reopens a recovering replica without its log, after a failure that an intruder may have caused.
   * If that has happened before in this recovery, the state is set aside too.
   */
  private void abandonLog(Throwable cause) throws IOException {
    closeModeAndStore();
    if (recoveryDriver().currentRecovery().isEmpty()) {
      throw new FatalException("it failed as its recovery ended: " + Text.reason(cause), cause);
    }
    if (recoveryDriver().onFailure(folder, cause)) {
      repairs.prepare(folder, new StateDamageException("the replica fails with an empty log too"));
    }
    openOrRepair();
  }

  /**
   * Closes the replica for a recovery. It then either stays closed until its process is restarted,
   * or begins the recovery within this process.
   */
  private void stopToRecover() throws IOException {
    closeModeAndStore();
    awaitsRestart = recoveryDriver().onStopped();
    if (awaitsRestart || failure.get() != null) {
      LOG.info("{} stops in order to recover", folder.id());
      close();
    } else {
      recoveryDriver().beginIfDue(folder);
      openOrRepair();
    }
  }

  private RecoveryDriver recoveryDriver() {
    return requireNonNull(recoveryDriver);
  }

  /**
   * Opens the mode that fits the replica's folder and the current epoch, after moving into use any
   * staged files that the epoch names.
   */
  private void openMode() throws IOException {
    if (!recoveryDriver().shouldReclaimId(folder) && folder.isMember()) {
      StagedFiles.promote(folder);
      folder = ReplicaFolder.read(folder.path());
    }
    counterDaemon.switchTo(folder);
    boolean hasStagedKeys = !StagingFolder.of(folder.path()).keys().isEmpty();
    if (recoveryDriver().mustRejoin(folder)) {
      int modeGeneration = ++generation;
      RejoinMode rejoin = new RejoinMode(folder, cause -> onFailure(modeGeneration, cause));
      mode = rejoin;
      rejoin.open(recoveryDriver().makeKeys(folder, true), onLaterEpochs(modeGeneration));
    } else if (folder.isRetiring()) {
      int modeGeneration = ++generation;
      openNonMemberMode(modeGeneration)
          .retire(store, () -> scheduleStep(modeGeneration, this::finishRetirement));
      LOG.info(
          "epoch {} leaves {} out; it serves its state until the new members have that",
          epoch(),
          folder.id());
    } else if (!folder.isMember() && hasStagedKeys) {
      awaitEpoch();
    } else if (folder.isFormerMember()) {
      throw new FatalException(
          folder.id() + " is not a member in epoch " + epoch() + "; its folder may be deleted");
    } else {
      try {
        openMemberMode();
      } catch (Log.LogLostException | CounterRefusedException lost) {
        // With staged keys, a replica that has lost its log or counter can wait for an admin to
        // replace it.
        if (recoveryDriver().currentRecovery().isPresent()
            || StagingFolder.of(folder.path()).keys().isEmpty()) {
          throw lost;
        }
        LOG.error("{}", lost.getMessage());
        closeModeAndStore();
        awaitEpoch();
      }
    }
  }

  private void openMemberMode() throws IOException {
    int modeGeneration = ++generation;
    MemberMode member = new MemberMode(
        folder,
        services,
        metrics,
        steadyClock,
        recoveryDriver(),
        onLaterEpochs(modeGeneration),
        cause -> onFailure(modeGeneration, cause));
    mode = member;
    member.open(store, () -> scheduleStep(modeGeneration, this::stopToRecover));
    ClusterConfig cluster = folder.cluster();
    LOG.info(
        "{} listens on {}: epoch {}, {}, f={}, durability {}, {}",
        folder.id(),
        folder.listenAddress(),
        epoch(),
        EnumNames.of(cluster.protocol()),
        cluster.f(),
        EnumNames.of(folder.settings().durability()),
        cluster.protocol().needsUsig()
            ? "usig " + EnumNames.of(folder.backend())
            : cluster.isWitness(folder.id()) ? "a witness" : "an executor");
    folder.backendMismatchWarning().ifPresent(warning -> LOG.warn("{}", warning));
  }

  private void awaitEpoch() {
    LOG.info("{} waits for an epoch that names its new keys", folder.id());
    awaitEpoch(0);
  }

  /**
   * Waits for an epoch that names one of the staged sets of keys. Members accept only keys that
   * their epoch names, and any set in {@code next/} may be the one. So the replica tries the sets
   * round-robin, newest first.
   */
  private void awaitEpoch(int turn) {
    List<KeyFolder> keys = StagingFolder.of(folder.path()).keys();
    if (keys.isEmpty()) {
      throw new FatalException("it has no keys left in "
          + StagingFolder.of(folder.path()).path() + " that an epoch could name");
    }
    int modeGeneration = ++generation;
    openNonMemberMode(modeGeneration)
        .awaitEpoch(
            keys.get(Math.floorMod(-1 - turn, keys.size())),
            () -> scheduleStep(modeGeneration, () -> {
              closeModeAndStore();
              awaitEpoch(turn + 1);
            }));
  }

  private NonMemberMode openNonMemberMode(int modeGeneration) {
    NonMemberMode nonMember = new NonMemberMode(
        folder, onLaterEpochs(modeGeneration), cause -> onFailure(modeGeneration, cause));
    mode = nonMember;
    return nonMember;
  }

  /**
   * Returns the callback by which a mode reports later epochs. It stores those epochs, closes the
   * mode, and opens the mode for the newest epoch.
   */
  private Consumer<EpochChain> onLaterEpochs(int modeGeneration) {
    return epochs -> scheduleStep(modeGeneration, () -> {
      EpochFolder.extend(folder.path(), epochs);
      closeMode();
      if (failure.get() != null) {
        close();
        return;
      }
      folder = ReplicaFolder.read(folder.path());
      openOrRepair();
    });
  }

  private void finishRetirement() throws IOException {
    Files.write(folder.retiredMarker(), new byte[0]);
    LOG.info("{} has retired: the members of epoch {} have the state", folder.id(), epoch());
    close();
  }

  private long epoch() {
    return folder.epochs().number();
  }

  private void closeModeAndStore() {
    closeMode();
    store.close();
  }

  /** Closes the current mode, and leaves the store open for the next mode. */
  private void closeMode() {
    if (mode != null) {
      mode.close(this::recordCloseFailure);
      mode = null;
    }
  }

  private void onFailure(int failedGeneration, Throwable cause) {
    if (cause instanceof StateDamageException damage) {
      scheduleStep(failedGeneration, () -> repair(damage));
    } else if (recoveryDriver().shouldAbandonLog(cause)) {
      scheduleStep(failedGeneration, () -> abandonLog(cause));
    } else {
      recordFailure(cause);
      inBackground(this::close);
    }
  }

  /**
   * Runs a step that a mode has asked for on a new thread, unless that mode has been closed
   * meanwhile. A step that fails stops the replica.
   */
  private void scheduleStep(int askingGeneration, Step step) {
    inBackground(() -> {
      synchronized (this) {
        if (mode != null && askingGeneration == generation) {
          try {
            step.run();
          } catch (IOException e) {
            recordFailure(new FatalException("its folder cannot be written: " + Text.reason(e), e));
            close();
          } catch (RuntimeException | Error e) {
            recordFailure(e);
            close();
          }
        }
      }
    });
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

  private void repair(StateDamageException damage) throws IOException {
    closeModeAndStore();
    // If closing has failed, a sync of the log may have failed. The log must then not be reopened
    // as if nothing had happened.
    if (failure.get() != null) {
      throw damage;
    }
    metrics.onDamage();
    recoveryDriver().currentRecovery().ifPresent(recovery -> recovery.onDamage(damage));
    repairs.prepare(folder, damage);
    openOrRepair();
  }

  /** Records and prints the failure that stops the replica, unless one is recorded already. */
  private void recordFailure(Throwable cause) {
    boolean explained = cause instanceof FatalException
        || cause instanceof CounterRefusedException
        || cause instanceof ConfigException;
    FatalException fatal = new FatalException(
        folder.id() + " stopped: " + (explained ? cause.getMessage() : cause), cause);
    if (failure.compareAndSet(null, fatal)) {
      // A failure without a message for the operator is a bug, so its stack trace is printed.
      LOG.error("{}", fatal.getMessage(), explained ? cause.getCause() : cause);
    }
  }

  private void recordCloseFailure(Exception cause) {
    failure.compareAndSet(
        null,
        new FatalException(folder.id() + " did not stop cleanly: " + Text.reason(cause), cause));
  }
}
