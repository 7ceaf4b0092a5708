package dev.tagma.internal.sim;

import static java.util.Objects.requireNonNull;

import dev.tagma.Service;
import dev.tagma.internal.abort.ReplyMark;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.PublicKeys;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.epoch.Epochs;
import dev.tagma.internal.log.Durability;
import dev.tagma.internal.log.Log;
import dev.tagma.internal.replica.Replica;
import dev.tagma.internal.replica.Salvage;
import dev.tagma.internal.replica.SteadyClock;
import dev.tagma.internal.state.Audit;
import dev.tagma.internal.usig.Usig;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * A machine, and what can befall it. It runs a {@link SimProcess}, anew for each epoch as a
 * replica's server does. Its disk, its store and the epochs that it knows outlive the process.
 */
public final class SimReplica {
  private static final int SEGMENT_BYTES = 8 << 10;

  private final ReplicaId id;
  private final Credentials credentials;
  private final Simulation sim;
  private final Scheduler scheduler;

  private final Fuse fuse = new Fuse();
  private SimDisk disk;
  private final MemoryStore store = new MemoryStore(fuse);
  private final StateCare care = new StateCare(store);
  private final WatchedCounter counter;
  private final Pace pace;
  private final LogBound logBound;
  private final SimRecovery recovery;
  private final Log.Settings log;
  private final Software software;

  /** Like a file that is never synced, it outlives the process and not a power cut. */
  private OptionalLong replyMark = OptionalLong.empty();

  private Epochs epochs;

  /** The keys under which its log was last used. */
  private @Nullable PublicKeys keysInUse;

  private boolean hasRetired;
  private Consumer<RuntimeException> whenHalted = failure -> {
    throw failure;
  };

  private int missedEpochs;
  private @Nullable SimProcess process;
  private SteadyClock steadyClock;
  private Runnable whenBlown = this::cutPower;

  SimReplica(Simulation sim, Credentials credentials, Epochs epochs, Supplier<Service> service) {
    this.sim = sim;
    logBound = new LogBound(sim.keys().cluster());
    this.credentials = credentials;
    this.epochs = epochs;
    software = new Software(service);
    id = credentials.id();
    recovery = new SimRecovery(sim, credentials);
    scheduler = sim.scheduler();
    counter = new WatchedCounter(sim.keys(), id, fuse, scheduler.chance(0.5));
    pace = new Pace(scheduler, counter);
    steadyClock = new SteadyClock(pace.clock());
    log = new Log.Settings(
        Replica.logOwner(epochs.current(), id), Durability.SYNC, "", SEGMENT_BYTES);
    disk = emptyLog(scheduler, fuse, log);
  }

  private static SimDisk emptyLog(Scheduler scheduler, Fuse fuse, Log.Settings log) {
    SimDisk empty = new SimDisk(scheduler.random(), fuse);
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

  Credentials credentials() {
    return credentials;
  }

  /** Returns the epochs as far as it knows them. */
  public Epochs epochs() {
    return epochs;
  }

  public boolean hasSeat(Cluster cluster) {
    return credentials.hasSeat(cluster);
  }

  /** Returns whether it knows that the cluster has no more use for it. */
  public boolean isGone() {
    return (hasRetired || credentials.in(epochs).isEmpty()) && !recovery.reclaims(epochs);
  }

  /** Records later epochs, and starts again in the last of them. */
  public void enter(Epochs later) {
    missedEpochs += (int) (later.number() - epochs.number() - 1);
    epochs = later;
    if (isUp()) {
      reopen();
    } else {
      start();
    }
  }

  /** Returns how many epochs began and ended without its knowing. */
  int missedEpochs() {
    return missedEpochs;
  }

  /** Returns what an operator finds on the machine, once it has stopped. */
  public Salvage.Remains remains() {
    return new Salvage.Remains(epochs.current(), this::hasSeat, store, disk, log);
  }

  public Software software() {
    return software;
  }

  public SimDisk disk() {
    return disk;
  }

  public boolean isUp() {
    return process != null;
  }

  /** Starts the process, unless it is running. An armed fuse may end it during its recovery. */
  public void start() {
    if (process == null) {
      recovery.onProcessStart(pace.clock());
      steadyClock = new SteadyClock(pace.clock());
      reopen();
    }
  }

  /**
   * Has the running process wait for its turn, for at most so long, and then restarts it to
   * recover.
   */
  public void recoverInTurn(long patienceMillis) {
    SimProcess asked = process;
    if (asked != null) {
      asked
          .replica()
          .ifPresent(replica -> replica.leave(
              patienceMillis, () -> scheduler.after(0, () -> asked.execute(() -> recover(false)))));
    }
  }

  /**
   * Restarts it at once, to recover. If it is suspect, its log and its state may be an intruder's.
   */
  public void recover(boolean suspect) {
    kill();
    recovery.markDue(suspect);
    start();
  }

  public SimRecovery recovery() {
    return recovery;
  }

  /** Returns its counter, for an intruder to use. It must be one that outlives the process. */
  public Usig counter() {
    return counter.outside(epochs.current());
  }

  SteadyClock steadyClock() {
    return steadyClock;
  }

  void reopen() {
    kill();
    if (!isGone()) {
      process = new SimProcess(sim, this, pace);
      process.execute(process::boot);
    }
  }

  /** Ends the process. What it wrote stays in the page cache. */
  public void kill() {
    node().ifPresent(SimNetwork.Node::leave);
    process = null;
  }

  /** Ends the process, and loses or tears what it had not synced. */
  public void cutPower() {
    kill();
    disk.cutPower();
    replyMark = OptionalLong.empty();
  }

  /**
   * Has a failure strike after so many steps of writing, syncing or certifying. It must end the
   * process.
   */
  public void failAfter(int steps, Runnable failure) {
    whenBlown = failure;
    fuse.arm(steps);
  }

  /** Ends the process, and deletes its state. Its log stays. */
  public void loseState() {
    kill();
    store.wipe();
  }

  /** Ends the process, and deletes its keys. */
  public void loseKeys() {
    kill();
    credentials.lose();
  }

  /** Damages its state, which it notices when it next reads that part. */
  public void damageState() {
    store.rot(scheduler.random());
  }

  /** Returns how often it has found its state damaged. */
  public int repairs() {
    return care.found().size();
  }

  /**
   * Alters, plants and deletes an entry of the service, so that only an audit notices. Returns how
   * many entries that makes wrong.
   */
  public int tamperWithState() {
    return store.tamper(scheduler.random());
  }

  public StateCare care() {
    return care;
  }

  /** Calls {@link Replica#audit} on the running process. */
  public void audit(Consumer<Audit.Report> done) {
    requireNonNull(process).replica().orElseThrow().audit(done);
  }

  public void setDiskFull(boolean full) {
    disk.setFull(full);
    store.setFull(full);
  }

  /** Has every write to its store fail, and stop it. */
  public void setStoreFull(boolean full) {
    store.setFull(full);
  }

  /** Stops all its threads for a while. Its connections stay open. */
  public void pause(long millis) {
    pace.pause(millis);
  }

  /** Stops one of its stages for a while. */
  public void pauseStage(String name, long millis) {
    pace.pauseStage(name, millis);
  }

  /** Sets what is done when the process stops itself. Otherwise that fails the run. */
  public void onHalt(Consumer<RuntimeException> handler) {
    whenHalted = handler;
  }

  public void resetConnections() {
    node().ifPresent(SimNetwork.Node::resetConnections);
  }

  /** Makes the process hear a message now, from the first replica that it is connected to. */
  public void hearFromAPeer(byte[] message) {
    node().orElseThrow().injectFromAReplica(message);
  }

  /** Sets the host's clock so far ahead of the true time. */
  public void setSkew(long millis) {
    pace.setSkew(millis);
  }

  /** Makes the replica go by a wrong time at once, as no correct one does after a jump. */
  public void forceTimeError(long millis) {
    pace.forceTimeError(millis);
  }

  /** Sets how often a task of a stage is held up for long. */
  public void setStallChance(double chance) {
    pace.setStallChance(chance);
  }

  /** Sets the USIG for the next start. */
  public void replaceUsig(Usig usig) {
    counter.replace(usig);
  }

  /** Has each UI take a time, and begin no sooner than an interval after the one before. */
  public void slowUsig(long millis, long intervalMillis) {
    counter.slowDown(millis, intervalMillis);
  }

  public long counterValuesSpent() {
    return counter.spent();
  }

  /** Lets every write succeed again. */
  void mendDisk() {
    fuse.disarm();
    setDiskFull(false);
  }

  /** Ends all faults, and starts the process if it is down. */
  public void heal() {
    mendDisk();
    pace.heal();
    start();
  }

  /** Returns how many messages the process has not finished with. */
  int undone() {
    return node().map(SimNetwork.Node::undone).orElse(0);
  }

  /** New keys come with an empty log, unless a counter's stream must go on. */
  void takeUpKeys(Cluster cluster) {
    PublicKeys named = cluster.member(id).keys();
    if (keysInUse != null
        && !keysInUse.equals(named)
        && (recovery.isAfresh(named)
            || !(cluster.protocol().needsUsig() && counter.isPinnedBy(cluster)))) {
      disk = emptyLog(scheduler, fuse, log);
      counter.onEmptyLog();
    }
    keysInUse = named;
    hasRetired = false;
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

  LogBound logBound() {
    return logBound;
  }

  Log.Settings log() {
    return log;
  }

  MemoryStore store() {
    return store;
  }

  Fuse fuse() {
    return fuse;
  }

  WatchedCounter watchedCounter() {
    return counter;
  }

  boolean runs(SimProcess asking) {
    return asking.equals(process);
  }

  void onBlown() {
    whenBlown.run();
  }

  void onHalted(RuntimeException failure) {
    whenHalted.accept(failure);
  }

  void retire() {
    hasRetired = true;
    kill();
  }

  private Optional<SimNetwork.Node> node() {
    return process == null ? Optional.empty() : process.node();
  }
}
