package dev.tagma.internal.server;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.crypto.NextFolder;
import dev.tagma.internal.epoch.EpochFolder;
import dev.tagma.internal.epoch.Epochs;
import dev.tagma.internal.log.Log;
import dev.tagma.internal.metrics.AlarmFile;
import dev.tagma.internal.metrics.BasicMeters;
import dev.tagma.internal.metrics.DiskWatch;
import dev.tagma.internal.metrics.Endpoint;
import dev.tagma.internal.metrics.Meters;
import dev.tagma.internal.metrics.PrometheusMeters;
import dev.tagma.internal.replica.SteadyClock;
import dev.tagma.internal.state.StateDamage;
import dev.tagma.internal.usig.daemon.Refusal;
import dev.tagma.internal.util.Clock;
import dev.tagma.internal.util.DataLock;
import dev.tagma.internal.util.FileLimit;
import dev.tagma.internal.util.Halt;
import dev.tagma.internal.util.Server;
import dev.tagma.internal.util.Text;
import dev.tagma.internal.yaml.ConfigException;
import dev.tagma.internal.yaml.Spelling;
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
 * A running replica. It holds the data folder, and opens its role anew for each epoch. A damaged
 * state is closed, and the role opened again, which fetches what is wrong. Any other failure stops
 * the replica.
 */
public final class ReplicaServer implements Server {
  private static final Logger LOG = LoggerFactory.getLogger(ReplicaServer.class);

  /** The descriptors of its event loops, and of the files that it opens for a moment. */
  private static final int OTHER_FILES = 24;

  private final ServiceSource services;
  private final Restarter restarter;
  private final OpenStore store;
  private final AlarmFile alarms;
  private final SteadyClock steadyClock = new SteadyClock(Clock.SYSTEM);
  private final ChildCounter counter = new ChildCounter();
  private final StateRepair repairs = new StateRepair();
  private final AtomicReference<@Nullable Halt> failure = new AtomicReference<>();
  private final CompletableFuture<@Nullable Void> stopped = new CompletableFuture<>();
  private volatile ReplicaFolder folder;
  private FileLimit.@Nullable Claim files;
  private @Nullable DataLock lock;

  private @Nullable Role role;
  private Meters meters;
  private @Nullable Endpoint endpoint;
  private @Nullable Recoverer recoverer;
  private volatile boolean awaitsRestart;

  /** Counts the roles, so that a late report of one is not taken for the next one's. */
  private int generation;

  private ReplicaServer(ReplicaFolder folder, ServiceSource services, Restarter restarter) {
    this.restarter = restarter;
    this.folder = folder;
    this.services = services;
    store = new OpenStore(folder.state());
    alarms = new AlarmFile(folder.alarm());
    meters = new BasicMeters(alarms);
  }

  private interface Step {
    void run() throws IOException;
  }

  /** Starts a replica, and returns once it listens. */
  public static ReplicaServer start(
      ReplicaFolder folder, ServiceSource services, Restarter restarter, DataLock.Claim claim) {
    ReplicaServer server = new ReplicaServer(folder, services, restarter);
    try {
      server.open(claim);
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
  @Override
  public CompletableFuture<@Nullable Void> stopped() {
    return stopped.copy();
  }

  /** Returns whether it has stopped to recover, and is to be started again. */
  public boolean awaitsRestart() {
    return awaitsRestart;
  }

  @Override
  public synchronized void close() {
    boolean interrupted = Thread.interrupted();
    closeRole();
    try (FileLimit.Claim reserved = files;
        DataLock held = lock;
        ChildCounter child = counter;
        Endpoint served = endpoint) {

      endpoint = null;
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

  private synchronized void open(DataLock.Claim claim) throws IOException {
    if (NextFolder.of(folder.path()).keys().isEmpty()
        && !Files.isDirectory(folder.log())
        && !new RecoveryFiles(folder.path()).isDue()) {
      throw Log.lost("the log in " + folder.log() + " is missing");
    }
    // During a repair, the damaged state is open beside the new one.
    files = FileLimit.PROCESS.reserve(Log.OPEN_SEGMENTS
        + 2 * FileLimit.PROCESS.storeFiles()
        + folder.cluster().size()
        + OTHER_FILES);
    DataLock held = DataLock.acquire(Files.createDirectories(folder.data(), KeyFolder.OWNER_ONLY));
    lock = held;
    claim.record();

    meters.alarm().ifPresent(alarm -> LOG.error("ALARM: {}", alarm));
    folder.settings().metrics().ifPresent(this::serveMetrics);
    recoverer = new Recoverer(folder.path(), restarter, meters);
    recoverer.beginIfDue(folder);
    openOrRepair();
    held.announceListening();
  }

  /** A replica that cannot be watched is still of more use than one that is down. */
  private void serveMetrics(Address address) {
    PrometheusMeters kept = new PrometheusMeters(
        folder.id(),
        folder.cluster(),
        alarms,
        List.of(
            new DiskWatch("log", folder.log(), Clock.SYSTEM),
            new DiskWatch("state", folder.state(), Clock.SYSTEM)),
        Clock.SYSTEM);
    try {
      endpoint = new Endpoint(address, kept);
      meters = kept;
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
      openRole();
    } catch (StateDamage damage) {
      repair(damage);
    } catch (RuntimeException e) {
      if (!(role instanceof Pipeline && recoverer().blamesData(e))) {
        throw e;
      }
      giveUpLog(e);
    }
  }

  private void giveUpLog(Throwable cause) throws IOException {
    closeRole();
    if (recoverer().running().isEmpty()) {
      throw new Halt("it failed as its recovery ended: " + Text.reason(cause), cause);
    }
    if (recoverer().onFailure(folder, cause)) {
      repairs.prepare(folder, new StateDamage("the replica fails with an empty log too"));
    }
    openOrRepair();
  }

  private void stopToRecover() throws IOException {
    closeRole();
    awaitsRestart = recoverer().onStopped();
    if (awaitsRestart || failure.get() != null) {
      LOG.info("{} stops in order to recover", folder.id());
      close();
    } else {
      recoverer().beginIfDue(folder);
      openOrRepair();
    }
  }

  private Recoverer recoverer() {
    return requireNonNull(recoverer);
  }

  private void openRole() throws IOException {
    if (!recoverer().reclaims(folder) && folder.isMember()) {
      NextFiles.promote(folder);
      folder = ReplicaFolder.read(folder.path());
    }
    counter.follow(folder);
    boolean hasNextKeys = !NextFolder.of(folder.path()).keys().isEmpty();
    if (recoverer().mustPetition(folder)) {
      int current = ++generation;
      Petition petition = new Petition(folder, cause -> onFailure(current, cause));
      role = petition;
      petition.open(recoverer().makeKeys(folder, true), onLater(current));
    } else if (folder.isRetiring()) {
      int current = ++generation;
      bystander(current).retire(store, () -> later(current, this::retired));
      LOG.info(
          "epoch {} leaves {} out; it serves its state until the new members have that",
          epoch(),
          folder.id());
    } else if (!folder.isMember() && hasNextKeys) {
      await();
    } else if (folder.hasLeft()) {
      throw new Halt(
          folder.id() + " is not a member in epoch " + epoch() + "; its folder may be deleted");
    } else {
      try {
        openPipeline();
      } catch (Log.Lost | Refusal lost) {
        if (recoverer().running().isPresent()
            || NextFolder.of(folder.path()).keys().isEmpty()) {
          throw lost;
        }
        LOG.error("{}", lost.getMessage());
        closeRole();
        await();
      }
    }
  }

  private void openPipeline() throws IOException {
    int current = ++generation;
    Pipeline pipeline = new Pipeline(
        folder,
        services,
        meters,
        steadyClock,
        recoverer(),
        onLater(current),
        cause -> onFailure(current, cause));
    role = pipeline;
    pipeline.open(store, () -> later(current, this::stopToRecover));
    Cluster cluster = folder.cluster();
    LOG.info(
        "{} listens on {}: epoch {}, {}, f={}, durability {}, {}",
        folder.id(),
        folder.listen(),
        epoch(),
        Spelling.of(cluster.protocol()),
        cluster.f(),
        Spelling.of(folder.settings().durability()),
        cluster.protocol().needsUsig()
            ? "usig " + Spelling.of(folder.backend())
            : cluster.isWitness(folder.id()) ? "a witness" : "an executor");
    folder.unmetWish().ifPresent(wish -> LOG.warn("{}", wish));
  }

  private void await() {
    LOG.info("{} waits for an epoch that names its new keys", folder.id());
    await(0);
  }

  /**
   * Members hear only the keys that an epoch names, which may be any in {@code next/}, so it shows
   * each in turn.
   */
  private void await(int turn) {
    List<KeyFolder> keys = NextFolder.of(folder.path()).keys();
    if (keys.isEmpty()) {
      throw new Halt("it has no keys left in " + NextFolder.of(folder.path()).path()
          + " that an epoch could name");
    }
    int current = ++generation;
    bystander(current)
        .await(
            keys.get(Math.floorMod(-1 - turn, keys.size())),
            () -> later(current, () -> {
              closeRole();
              await(turn + 1);
            }));
  }

  private Bystander bystander(int current) {
    Bystander bystander =
        new Bystander(folder, onLater(current), cause -> onFailure(current, cause));
    role = bystander;
    return bystander;
  }

  private Consumer<Epochs> onLater(int current) {
    return epochs -> later(current, () -> {
      EpochFolder.extend(folder.path(), epochs);
      leaveRole();
      if (failure.get() != null) {
        close();
        return;
      }
      folder = ReplicaFolder.read(folder.path());
      openOrRepair();
    });
  }

  private void retired() throws IOException {
    Files.write(folder.retirement(), new byte[0]);
    LOG.info("{} has retired: the members of epoch {} have the state", folder.id(), epoch());
    close();
  }

  private long epoch() {
    return folder.epochs().number();
  }

  private void closeRole() {
    leaveRole();
    store.close();
  }

  /** Ends the role, and leaves the store open for the next. */
  private void leaveRole() {
    if (role != null) {
      role.close(this::failToStop);
      role = null;
    }
  }

  private void onFailure(int failedGeneration, Throwable cause) {
    if (cause instanceof StateDamage damage) {
      later(failedGeneration, () -> repair(damage));
    } else if (recoverer().blamesData(cause)) {
      later(failedGeneration, () -> giveUpLog(cause));
    } else {
      record(cause);
      inBackground(this::close);
    }
  }

  /** Takes a step that a role has asked for, unless that role has ended meanwhile. */
  private void later(int askingGeneration, Step step) {
    inBackground(() -> {
      synchronized (this) {
        if (role != null && askingGeneration == generation) {
          try {
            step.run();
          } catch (IOException e) {
            record(new Halt("its folder cannot be written: " + Text.reason(e), e));
            close();
          } catch (RuntimeException | Error e) {
            record(e);
            close();
          }
        }
      }
    });
  }

  /** A role's own threads cannot wait for themselves to end. */
  private void inBackground(Runnable task) {
    Thread thread = new Thread(task, "tagma-" + folder.id().index() + "-keeper");
    thread.setDaemon(false);
    thread.start();
  }

  private void repair(StateDamage damage) throws IOException {
    closeRole();
    // After a failed sync, the log must not be opened again as if nothing had happened.
    if (failure.get() != null) {
      throw damage;
    }
    meters.onDamage();
    recoverer().running().ifPresent(recovery -> recovery.onDamage(damage));
    repairs.prepare(folder, damage);
    openOrRepair();
  }

  private void record(Throwable cause) {
    boolean explained =
        cause instanceof Halt || cause instanceof Refusal || cause instanceof ConfigException;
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
