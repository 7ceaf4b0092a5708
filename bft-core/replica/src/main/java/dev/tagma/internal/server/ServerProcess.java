package dev.tagma.internal.server;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.cluster.PublicKeys;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.crypto.StagingFolder;
import dev.tagma.internal.epoch.ConfigChange;
import dev.tagma.internal.epoch.EpochCertificate;
import dev.tagma.internal.epoch.EpochChain;
import dev.tagma.internal.epoch.EpochFolder;
import dev.tagma.internal.error.FatalException;
import dev.tagma.internal.failure.FailureKind;
import dev.tagma.internal.folder.Folders;
import dev.tagma.internal.lifecycle.Membership;
import dev.tagma.internal.lifecycle.RecoveryDriver;
import dev.tagma.internal.lifecycle.ReplicaLifecycle;
import dev.tagma.internal.lifecycle.ReplicaProcess;
import dev.tagma.internal.metrics.ReplicaMetrics;
import dev.tagma.internal.replica.Replica;
import dev.tagma.internal.replica.time.SteadyClock;
import dev.tagma.internal.server.folder.RecoveryFiles;
import dev.tagma.internal.server.folder.ReplicaFolder;
import dev.tagma.internal.server.folder.StagedFiles;
import dev.tagma.internal.server.service.ServiceSource;
import dev.tagma.internal.state.StoredState;
import dev.tagma.internal.store.RocksStore;
import dev.tagma.internal.store.StateDamageException;
import dev.tagma.internal.time.Clock;
import java.io.Closeable;
import java.io.IOException;
import java.nio.file.Files;
import java.util.List;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Does the I/O of a replica's life cycle, on its folder and on real threads and sockets. It owns
 * the open {@link ReplicaMode}, the store, and the counter's daemon if that is a child process.
 */
final class ServerProcess implements ReplicaProcess, Closeable {
  private static final Logger LOG = LoggerFactory.getLogger(ServerProcess.class);

  /**
   * The server that runs this process. Its methods are called on the modes' threads, and do not
   * block.
   */
  interface Owner {
    /** Delivers an event to the life cycle later, unless its mode has been closed by then. */
    void post(BooleanSupplier isModeOpen, ReplicaLifecycle.Event event);

    /** Handles the failure of a mode, which may have been closed already. */
    void onModeFailed(BooleanSupplier isModeOpen, Throwable cause);

    /** Reports that a resource of a mode could not be closed. */
    void onCloseFailed(Exception cause);

    /** Throws the failure that stops the replica, if there has been one. */
    void requireNoFailure();
  }

  /**
   * The callbacks of one mode. Events that come after the mode has been closed are dropped, so that
   * they cannot affect its successor. A failure that the replica does not survive still stops it.
   */
  private final class ModeEvents {
    private final long number = closedModes;

    void post(ReplicaLifecycle.Event event) {
      owner.post(this::isOpen, event);
    }

    void onFailure(Throwable cause) {
      owner.onModeFailed(this::isOpen, cause);
    }

    void onLaterEpochs(EpochChain later) {
      post(lifecycle -> lifecycle.onLaterEpochs(later));
    }

    private boolean isOpen() {
      return number == closedModes;
    }
  }

  private final ServiceSource services;
  private final RestartPolicy restartPolicy;
  private final ReplicaMetrics metrics;
  private final RecoveryDriver recoveries;
  private final Owner owner;
  private final StoreHolder store;
  private final SteadyClock steadyClock = new SteadyClock(Clock.SYSTEM);
  private final CounterDaemonLauncher counterDaemon = new CounterDaemonLauncher();
  private ReplicaFolder folder;
  private @Nullable ReplicaMode mode;
  private long closedModes;

  ServerProcess(
      ReplicaFolder folder,
      ServiceSource services,
      RestartPolicy restartPolicy,
      ReplicaMetrics metrics,
      RecoveryDriver recoveries,
      Owner owner) {
    this.folder = folder;
    this.services = services;
    this.restartPolicy = restartPolicy;
    this.metrics = metrics;
    this.recoveries = recoveries;
    this.owner = owner;
    store = new StoreHolder(folder.state(), folder.settings().cacheSizes());
  }

  @Override
  public Membership membership() {
    return folder;
  }

  @Override
  public void recordEpochs(EpochChain later) throws IOException {
    for (EpochCertificate certificate : EpochFolder.extend(folder.path(), later)
        .certificatesSince(folder.cluster().epoch())) {
      ConfigChange change = certificate.closing().change();
      change
          .authors()
          .ifPresent(authors -> LOG.info("epoch {}: {}", change.epoch(), authors.describe()));
    }
    folder = ReplicaFolder.read(folder.path());
  }

  @Override
  public void promoteStaged(boolean withEmptyLog) throws IOException {
    StagedFiles.promote(folder, withEmptyLog);
    folder = ReplicaFolder.read(folder.path());
  }

  @Override
  public Replica openMember() throws IOException {
    ModeEvents events = new ModeEvents();
    return begin(new MemberMode(
            folder,
            services,
            metrics,
            steadyClock,
            recoveries,
            events::onLaterEpochs,
            events::onFailure))
        .open(store, () -> events.post(ReplicaLifecycle::onMayRecover));
  }

  @Override
  public PublicKeys requestKeyRenewal() throws IOException {
    KeyFolder fresh = StagedFiles.addKeys(folder, false);
    ((MemberMode) requireNonNull(mode)).renewKeys(fresh);
    return fresh.publicKeys();
  }

  @Override
  public PublicKeys openRejoining() throws IOException {
    store.close();
    ModeEvents events = new ModeEvents();
    RejoinMode rejoining = begin(new RejoinMode(folder, events::onFailure));
    KeyFolder fresh = StagedFiles.addKeys(folder, true);
    rejoining.open(fresh, events::onLaterEpochs);
    return fresh.publicKeys();
  }

  @Override
  public void openJoining(int attempt) throws IOException {
    store.close();
    StagingFolder staging = StagingFolder.of(folder.path());
    List<KeyFolder> keys = staging.keys();
    if (keys.isEmpty()) {
      throw new FatalException(
          "it has no keys left in " + staging.path() + " that an epoch could name");
    }
    if (attempt == 0) {
      LOG.info("{} waits for an epoch that names its new keys", folder.id());
    }
    ModeEvents events = new ModeEvents();
    begin(new NonMemberMode(folder, events::onLaterEpochs, events::onFailure))
        .awaitEpoch(
            keys.get(Math.floorMod(-1 - attempt, keys.size())),
            () -> events.post(ReplicaLifecycle::onJoinTimeout));
  }

  @Override
  public void openRetiring() throws IOException {
    ModeEvents events = new ModeEvents();
    begin(new NonMemberMode(folder, events::onLaterEpochs, events::onFailure))
        .retire(store, () -> events.post(ReplicaLifecycle::onStateTransferred));
    LOG.info(
        "epoch {} leaves {} out; it serves its state until the new members have that",
        folder.epochs().number(),
        folder.id());
  }

  @Override
  public void closeMode() {
    closeOpenMode();
    owner.requireNoFailure();
  }

  @Override
  public boolean deleteWrongEntries(StateDamageException damage) {
    store.close();
    try (RocksStore reopened = new RocksStore(folder.state())) {
      if (!StoredState.deleteWrongEntries(reopened, damage)) {
        return false;
      }
    } catch (StateDamageException further) {
      return false;
    }
    LOG.error("{}. What is wrong is fetched again from the other replicas", damage.getMessage());
    return true;
  }

  @Override
  public void setStateAside(StateDamageException damage) throws IOException {
    store.close();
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

  @Override
  public void markRetired() throws IOException {
    Files.write(folder.retiredMarker(), new byte[0]);
    LOG.info(
        "{} has retired: the members of epoch {} have the state",
        folder.id(),
        folder.epochs().number());
  }

  @Override
  public boolean markStoppedForRecovery() throws IOException {
    store.close();
    RecoveryFiles files = new RecoveryFiles(folder.path());
    boolean exits = restartPolicy == RestartPolicy.SUPERVISOR
        || (restartPolicy == RestartPolicy.WATCHDOG && files.isDue());
    files.markStopped();
    if (exits) {
      LOG.info("{} stops in order to recover", folder.id());
    }
    return exits;
  }

  @Override
  public void onStateDamaged(StateDamageException damage) {
    metrics.onDamage();
  }

  @Override
  public void onFailureSurvived(RuntimeException cause) {
    LOG.error(
        "{}", cause.getMessage(), FailureKind.of(cause) == FailureKind.UNEXPECTED ? cause : null);
  }

  @Override
  public void close() throws IOException {
    try (counterDaemon;
        store) {
      closeOpenMode();
    }
  }

  /**
   * Makes a mode the current one, before it opens anything, so that a failure to open is cleaned
   * up.
   */
  private <M extends ReplicaMode> M begin(M next) throws IOException {
    mode = next;
    counterDaemon.switchTo(folder);
    return next;
  }

  private void closeOpenMode() {
    if (mode != null) {
      mode.close(owner::onCloseFailed);
      mode = null;
      closedModes++;
    }
  }
}
