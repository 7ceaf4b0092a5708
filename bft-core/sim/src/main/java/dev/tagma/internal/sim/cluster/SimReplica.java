package dev.tagma.internal.sim.cluster;

import static java.util.Objects.requireNonNull;

import dev.tagma.Service;
import dev.tagma.internal.abort.ReplyMark;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.epoch.EpochChain;
import dev.tagma.internal.lifecycle.LifecycleState;
import dev.tagma.internal.lifecycle.Membership;
import dev.tagma.internal.lifecycle.ReplicaLifecycle;
import dev.tagma.internal.log.Durability;
import dev.tagma.internal.log.Log;
import dev.tagma.internal.replica.Replica;
import dev.tagma.internal.replica.offline.OfflineStateRebuilder;
import dev.tagma.internal.replica.peer.AdminMessage;
import dev.tagma.internal.replica.time.SteadyClock;
import dev.tagma.internal.sim.engine.Scheduler;
import dev.tagma.internal.sim.network.MachineCredentials;
import dev.tagma.internal.sim.network.SimNetwork;
import dev.tagma.internal.sim.storage.CrashPoint;
import dev.tagma.internal.sim.storage.MemoryStore;
import dev.tagma.internal.sim.storage.SimDisk;
import dev.tagma.internal.state.StateVerifier;
import dev.tagma.internal.usig.Usig;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * A simulated machine that hosts one replica, with methods to inject faults into it. It runs a new
 * {@link SimProcess} for each start. Its disk, its store and the epochs that it knows outlive the
 * process.
 */
public final class SimReplica {
  private static final int SEGMENT_BYTES = 8 << 10;

  private final ReplicaId id;
  private final MachineCredentials credentials;
  private final Simulation sim;
  private final Scheduler scheduler;

  private final CrashPoint crashPoint = new CrashPoint();
  private SimDisk disk;
  private final MemoryStore store = new MemoryStore(crashPoint);
  private final SimStateRepair stateRepair = new SimStateRepair(store);
  private final SimTrustedCounter counter;
  private final SimTiming timing;
  private final LogSizeBound logBound;
  private final SimMembership membership;
  private final SimRecovery recovery = new SimRecovery();
  private final Log.Settings log;
  private final ReplicaBuild build;

  /**
   * The stored value of the {@link ReplyMark}. Like a file that is never synced, it survives a
   * crash of the process but not a power cut.
   */
  private OptionalLong replyMark = OptionalLong.empty();

  private Consumer<RuntimeException> failureHandler = failure -> {
    throw failure;
  };

  private @Nullable SimProcess process;
  private SteadyClock steadyClock;
  private Runnable crashHandler = this::cutPower;

  public SimReplica(
      Simulation sim,
      MachineCredentials credentials,
      EpochChain epochs,
      Supplier<Service> service) {
    this.sim = sim;
    logBound = new LogSizeBound(sim.keys().cluster());
    this.credentials = credentials;

    build = new ReplicaBuild(service);
    id = credentials.id();

    scheduler = sim.scheduler();
    counter = new SimTrustedCounter(sim.keys(), id, crashPoint, scheduler.chance(0.5));
    membership = new SimMembership(credentials, counter, epochs);
    timing = new SimTiming(scheduler, counter);
    steadyClock = new SteadyClock(timing.clock());
    log = new Log.Settings(
        Replica.logOwner(epochs.current(), id), Durability.SYNC, "", SEGMENT_BYTES);
    disk = newLog(scheduler, crashPoint, log);
  }

  private static SimDisk newLog(Scheduler scheduler, CrashPoint crashPoint, Log.Settings log) {
    SimDisk empty = new SimDisk(scheduler.random(), crashPoint);
    try {
      Log.create(empty, log.owner(), scheduler.random().nextLong());
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    return empty;
  }

  public ReplicaId id() {
    return id;
  }

  public MachineCredentials credentials() {
    return credentials;
  }

  public Membership membership() {
    return membership;
  }

  /** Returns the epochs that this machine knows of. */
  public EpochChain epochs() {
    return membership.epochs();
  }

  public boolean isMemberOf(ClusterConfig cluster) {
    return credentials.isMemberOf(cluster);
  }

  /**
   * Returns whether the machine knows that it has no part in the cluster any more, so that it
   * starts no process.
   */
  public boolean hasLeftCluster() {
    return !membership.isMember()
        && !membership.isRetiring()
        && !membership.hasStagedKeys()
        && !(recovery.isDue() && membership.mayReclaimId());
  }

  /** Gives the machine later epochs, as an operator can, and starts its process if that is down. */
  public void enterEpoch(EpochChain later) {
    if (process != null) {
      process.deliver(lifecycle -> lifecycle.onLaterEpochs(later));
    } else {
      membership.recordEpochs(later);
      start();
    }
  }

  /** Returns the state of the process's life cycle. The process must be running. */
  public LifecycleState lifecycleState() {
    return requireNonNull(process).state();
  }

  /**
   * Returns whether the machine has ever asked to rejoin, because it gave up its log or lacked its
   * keys.
   */
  public boolean hasAskedToRejoin() {
    return membership.hasAskedToRejoin();
  }

  /** Returns how many epochs both began and ended before this machine learnt of them. */
  public int missedEpochs() {
    return membership.missedEpochs();
  }

  /**
   * Returns the data that an operator finds on the stopped machine, for rebuilding the state
   * offline.
   */
  public OfflineStateRebuilder.ReplicaData storedData() {
    return new OfflineStateRebuilder.ReplicaData(
        epochs().current(), this::isMemberOf, store, disk, log);
  }

  public ReplicaBuild build() {
    return build;
  }

  public SimDisk disk() {
    return disk;
  }

  public boolean isUp() {
    return process != null;
  }

  /**
   * Starts the process, unless it is running. An armed crash point may end the process while it
   * replays its log.
   */
  public void start() {
    if (process == null && !hasLeftCluster()) {
      steadyClock = new SteadyClock(timing.clock());
      process = new SimProcess(sim, this, membership, timing);
      process.deliver(ReplicaLifecycle::start);
    }
  }

  /**
   * Asks for a proactive recovery, as an admin does. The replica waits until its peers agree that
   * it may stop, for at most {@code maxWaitMillis}. A process that dies meanwhile forgets the
   * request.
   */
  public void recoverWhenPeersAgree(long maxWaitMillis) {
    recovery.setMaxWaitMillis(maxWaitMillis);
    if (process != null) {
      process
          .recoveries()
          .onAsked(new AdminMessage.AskRecovery(true, recovery.last().endedMillis()));
      mode().ifPresent(SimMode::pollRecovery);
    }
  }

  /**
   * Restarts the process at once for a proactive recovery.
   *
   * @param suspect whether the machine was faulty, so that its log and its state may be an
   *     intruder's
   */
  public void recover(boolean suspect) {
    kill();
    recovery.markDue(suspect);
    start();
  }

  public SimRecovery recovery() {
    return recovery;
  }

  /**
   * Returns the machine's trusted counter, for an intruder to use. The counter must be one that
   * runs outside the process.
   */
  public Usig externalCounter() {
    return counter.externalCounter(epochs().current());
  }

  SteadyClock steadyClock() {
    return steadyClock;
  }

  /**
   * Ends the process. Its unsynced writes stay in the page cache, so the next process sees them.
   */
  public void kill() {
    if (process != null) {
      process.closeMode();
      process = null;
    }
  }

  /** Ends the process. Its unsynced writes may be lost or torn. */
  public void cutPower() {
    kill();
    disk.cutPower();
    replyMark = OptionalLong.empty();
  }

  /**
   * Arms the crash point: after {@code steps} more steps of writing, syncing or certifying, the
   * running task is aborted and {@code failure} runs. That action must end the process.
   */
  public void failAfter(int steps, Runnable failure) {
    crashHandler = failure;
    crashPoint.arm(steps);
  }

  /** Ends the process and deletes the state, but not the log. */
  public void loseState() {
    kill();
    store.wipe();
  }

  /** Ends the process, and deletes its keys. */
  public void loseKeys() {
    kill();
    credentials.loseKeys();
  }

  /**
   * Damages some entries of the state. The replica notices when it next gets or scrubs one of them.
   */
  public void damageState() {
    store.damage(scheduler.random());
  }

  /** Returns how often the replica has found its state damaged. */
  public int repairs() {
    return stateRepair.found().size();
  }

  /**
   * Alters, adds and deletes one entry of the service each, in a way that only a scrub detects.
   * Returns how many entries are wrong as a result.
   */
  public int tamperWithState() {
    return store.tamper(scheduler.random());
  }

  public SimStateRepair stateRepair() {
    return stateRepair;
  }

  /** Scrubs the state of the running replica at full speed. See {@link Replica#scrub}. */
  public void scrub(Consumer<StateVerifier.Report> done) {
    mode().flatMap(SimMode::replica).orElseThrow().scrub(done);
  }

  public void setDiskFull(boolean full) {
    disk.setFull(full);
    store.setFull(full);
  }

  /**
   * Sets whether every write to the store fails, which stops the replica. Writes to the log are not
   * affected.
   */
  public void setStoreFull(boolean full) {
    store.setFull(full);
  }

  /** Pauses all the process's stages for a while. Its connections stay open. */
  public void pause(long millis) {
    timing.pause(millis);
  }

  /** Pauses the stage with the given name for a while. */
  public void pauseStage(String name, long millis) {
    timing.pauseStage(name, millis);
  }

  /**
   * Sets the handler for a failure with which the process stops itself. By default such a failure
   * fails the run.
   */
  public void setFailureHandler(Consumer<RuntimeException> handler) {
    failureHandler = handler;
  }

  public void resetConnections() {
    node().ifPresent(SimNetwork.Node::resetConnections);
  }

  /**
   * Delivers a message to the process at once, as if the first replica that it is connected to had
   * sent it.
   */
  public void injectFromAPeer(byte[] message) {
    node().orElseThrow().injectFromAReplica(message);
  }

  /**
   * Sets the machine's wall clock {@code millis} ahead of the true time, or behind it if the value
   * is negative.
   */
  public void setSkew(long millis) {
    timing.setSkew(millis);
  }

  /**
   * Shifts the times that the replica gives and accepts for batches, with immediate effect. This is
   * Byzantine behaviour: a correct replica does not follow a jump of its clock at once.
   */
  public void forceTimeError(long millis) {
    timing.forceTimeError(millis);
  }

  /** Sets the probability that a stage's task is stalled, for up to 100 ms. */
  public void setStallChance(double chance) {
    timing.setStallChance(chance);
  }

  /** Replaces the trusted counter, from the next start on. */
  public void replaceUsig(Usig usig) {
    counter.replace(usig);
  }

  /**
   * Slows the trusted counter down. Each USIG certificate takes {@code millis}, and is begun at
   * least {@code intervalMillis} after the previous one was begun.
   */
  public void slowUsig(long millis, long intervalMillis) {
    counter.slowDown(millis, intervalMillis);
  }

  public long counterValuesSpent() {
    return counter.spent();
  }

  /** Disarms the crash point and frees the disk, so that every write succeeds again. */
  public void healDisk() {
    crashPoint.disarm();
    setDiskFull(false);
  }

  /**
   * Ends the faults of this machine's disk, clock and stages, and starts the process if it is down.
   */
  public void heal() {
    healDisk();
    timing.heal();
    start();
  }

  /** Returns how many received messages still hold their memory permits. */
  int unprocessed() {
    return node().map(SimNetwork.Node::unprocessed).orElse(0);
  }

  /** Replaces the log by an empty one. */
  void emptyLog() {
    disk = newLog(scheduler, crashPoint, log);
    counter.onEmptyLog();
  }

  ReplyMark.Storage replyMark() {
    return new ReplyMark.Storage() {
      @Override
      public OptionalLong read() {
        return replyMark;
      }

      @Override
      public void write(long mark) {
        replyMark = OptionalLong.of(mark);
      }
    };
  }

  public LogSizeBound logBound() {
    return logBound;
  }

  Log.Settings log() {
    return log;
  }

  MemoryStore store() {
    return store;
  }

  CrashPoint crashPoint() {
    return crashPoint;
  }

  SimTrustedCounter trustedCounter() {
    return counter;
  }

  void onCrashPoint() {
    crashHandler.run();
  }

  void onFailure(RuntimeException failure) {
    kill();
    failureHandler.accept(failure);
  }

  private Optional<SimNetwork.Node> node() {
    return mode().flatMap(SimMode::node);
  }

  private Optional<SimMode> mode() {
    return process == null ? Optional.empty() : process.mode();
  }
}
