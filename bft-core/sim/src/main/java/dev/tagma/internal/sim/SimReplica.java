package dev.tagma.internal.sim;

import static java.util.Objects.requireNonNull;

import dev.tagma.Bytes;
import dev.tagma.Service;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.cluster.PublicKeys;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.Retired;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.epoch.Epochs;
import dev.tagma.internal.epoch.Handover;
import dev.tagma.internal.link.Receiver;
import dev.tagma.internal.link.Visit;
import dev.tagma.internal.link.Visitor;
import dev.tagma.internal.log.Durability;
import dev.tagma.internal.log.Log;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.protocol.Host;
import dev.tagma.internal.protocol.Protocol;
import dev.tagma.internal.replica.AdminMessage;
import dev.tagma.internal.replica.Environment;
import dev.tagma.internal.replica.Monitor;
import dev.tagma.internal.replica.Petitioner;
import dev.tagma.internal.replica.Recovery;
import dev.tagma.internal.replica.Replica;
import dev.tagma.internal.replica.Retiree;
import dev.tagma.internal.replica.Salvage;
import dev.tagma.internal.state.Audit;
import dev.tagma.internal.state.StateDamage;
import dev.tagma.internal.usig.Usig;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.List;
import java.util.Optional;
import java.util.SplittableRandom;
import java.util.concurrent.Executor;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.function.Supplier;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/**
 * A machine that runs a real replica, anew for each epoch as a replica's server does. Its disk, its
 * store and the epochs that it knows outlive the process.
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

  private UnaryOperator<Protocol.Factory> protocol = UnaryOperator.identity();
  private Epochs epochs;

  /** The keys under which its log was last used. */
  private @Nullable PublicKeys keysInUse;

  private boolean corrupt;
  private boolean hasRetired;
  private Supplier<Service> service;
  private UnaryOperator<Receiver> disguise = UnaryOperator.identity();
  private Predicate<Principal> reaches = peer -> true;
  private Consumer<RuntimeException> whenHalted = failure -> {
    throw failure;
  };

  private int missedEpochs;
  private @Nullable Life life;
  private Runnable whenBlown = this::cutPower;

  /** One run of the process, from its start to its death. */
  private final class Life implements Executor, Environment.Keeper {

    SimNetwork.@Nullable Node node;

    @Nullable
    Replica replica;

    boolean isCurrent() {
      return equals(life);
    }

    Visitor visitor(PublicKeys fresh) {
      return (message, atWork) ->
          requireNonNull(node).visit(new Visit(id, fresh.tls(), message), atWork);
    }

    @Override
    public void onHandover(Handover handover) {
      learn(epochs.then(handover, SimKeys.SCHEME));
    }

    @Override
    public Optional<String> objection(Cluster next) {
      return Optional.empty();
    }

    @Override
    public Optional<Recovery> recovery() {
      return recovery.running();
    }

    @Override
    public AdminMessage.RecoveryState onAsked(AdminMessage.AskRecovery question) {
      return new AdminMessage.RecoveryState(Recovery.Phase.NONE, 0, "");
    }

    /**
     * The stages run on for a moment, and the machine may fail before it has recorded the epoch.
     */
    void learn(Epochs later) {
      sim.onProven(later);
      scheduler.after(
          pace.taskMicros("keeper"),
          () -> execute(() -> {
            fuse.step();
            enter(later);
          }));
    }

    @Override
    public void execute(Runnable task) {
      try {
        if (isCurrent()) {
          task.run();
        }
      } catch (Fuse.Blown blown) {
        whenBlown.run();
      } catch (StateDamage damage) {
        // As a real replica's server does.
        care.onDamage(damage);
        recovery.running().ifPresent(running -> running.onDamage(damage));
        reopen();
      } catch (RuntimeException failure) {
        if (recovery.survives(epochs.current(), failure)) {
          if (recovery.running().orElseThrow().suspectsState()) {
            care.onDamage(new StateDamage("the replica fails with an empty log too"));
          }
          reopen();
        } else {
          whenHalted.accept(failure);
        }
      }
    }
  }

  SimReplica(Simulation sim, Credentials credentials, Epochs epochs, Supplier<Service> service) {
    this.sim = sim;
    logBound = new LogBound(sim.keys().cluster().cadence());
    this.credentials = credentials;
    this.epochs = epochs;
    this.service = service;
    id = credentials.id();
    recovery = new SimRecovery(sim, credentials);
    scheduler = sim.scheduler();
    counter = new WatchedCounter(sim.keys(), id, fuse, scheduler.chance(0.5));
    pace = new Pace(scheduler, counter);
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

  public SimDisk disk() {
    return disk;
  }

  public boolean isUp() {
    return life != null;
  }

  /** Starts the process, unless it is running. An armed fuse may end it during its recovery. */
  public void start() {
    if (life == null) {
      recovery.onProcessStart(pace.clock());
      reopen();
    }
  }

  /**
   * Has the running process wait for its turn, for at most so long, and then restarts it to
   * recover.
   */
  public void recoverInTurn(long patienceMillis) {
    Life asked = life;
    if (asked != null && asked.replica != null) {
      asked.replica.leave(
          patienceMillis, () -> scheduler.after(0, () -> asked.execute(() -> recover(false))));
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

  private void reopen() {
    kill();
    if (!isGone()) {
      Life started = new Life();
      life = started;
      started.execute(() -> boot(started));
    }
  }

  /** Ends the process. What it wrote stays in the page cache. */
  public void kill() {
    if (life != null && life.node != null) {
      life.node.leave();
    }
    life = null;
  }

  /** Ends the process, and loses or tears what it had not synced. */
  public void cutPower() {
    kill();
    disk.cutPower();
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
    requireNonNull(requireNonNull(life).replica).audit(done);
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

  /** Has the process, from its next start, speak through a wrapper and only to some peers. */
  void disguise(UnaryOperator<Receiver> wrapper, Predicate<Principal> peers) {
    disguise = wrapper;
    reaches = peers;
  }

  public void resetConnections() {
    if (life != null && life.node != null) {
      life.node.resetConnections();
    }
  }

  /** Makes the process hear a message now, from the first replica that it is connected to. */
  public void hearFromAPeer(byte[] message) {
    requireNonNull(requireNonNull(life).node).injectFromAReplica(message);
  }

  /** Has the protocol, from the next start, run on a host that a test can watch. */
  public void wrapHost(UnaryOperator<Host> wrapper) {
    protocol = real -> new ForwardingFactory(real) {
      @Override
      public Protocol<?> recover(Host host, List<Bytes> records) {
        return real.recover(wrapper.apply(host), records);
      }
    };
  }

  /** Has another protocol run in place of the real one, from the next start. */
  void corrupt(Function<Host, Protocol<?>> corrupted) {
    corrupt = true;
    protocol = real -> new ForwardingFactory(real) {
      @Override
      public Protocol<?> recover(Host host, List<Bytes> records) {
        return corrupted.apply(host);
      }
    };
  }

  public void setSkew(long millis) {
    pace.setSkew(millis);
  }

  /** Sets how often a task of a stage is held up for long. */
  public void setStallChance(double chance) {
    pace.setStallChance(chance);
  }

  /** Sets the service for the next start. */
  public void setService(Supplier<Service> service) {
    this.service = service;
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
    return life == null || life.node == null ? 0 : life.node.undone();
  }

  private void boot(Life started) {
    care.repair();
    if (recovery.mustPetition(epochs)) {
      PublicKeys fresh = recovery.makeKeys(true);
      join(
          started,
          hasSeat(epochs.current())
              ? Party.of(id, epochs)
              : new Party(new Retired(id), fresh, epochs, Optional.of(credentials.address())),
          openPetitioner(started, fresh));
    } else {
      Party party = credentials.in(epochs).orElseThrow();
      join(
          started,
          party,
          party.principal().equals(id)
              ? openReplica(started)
              : party.isAdmitted() ? openRetiree(started) : new Puppet());
    }
  }

  private void join(Life started, Party party, Receiver receiver) {
    SimNetwork.Node node = sim.network().join(party, disguise.apply(receiver), reaches);
    node.follow(started::learn);
    started.node = node;
  }

  private Receiver openReplica(Life started) {
    Cluster cluster = epochs.current();
    takeUpKeys(cluster);
    Environment environment = new Environment(
        pace.clock(),
        sim.timeoutMillis(),
        name -> pace.stage(name, started),
        1,
        // Every other replica runs commands in parallel, so that each kind checks the other.
        new ShuffledWorkers(2 - id.index() % 2, new SplittableRandom(scheduler.micros())),
        disk,
        log,
        store,
        care.damagedCopy(),
        care.scrubSettings(),
        // An intruder's processes share one counter, and use their own only to check UIs.
        certified ->
            corrupt ? sim.keys().usig(cluster, id, certified) : counter.open(cluster, certified),
        () -> ToClient.UsigState.NONE,
        () -> new Encoder()
            .fixed64(scheduler.random().nextLong())
            .fixed64(scheduler.random().nextLong())
            .toBytes(),
        started,
        new Monitor() {
          @Override
          public void onBatch(Batch batch) {
            logBound.onBatch(batch);
          }

          @Override
          public void onFetched(long bytesFromPeers) {
            care.onFetched(bytesFromPeers);
          }
        });
    Replica replica;
    try {
      replica = Replica.open(
          epochs,
          id,
          sim.keys().keyring(cluster, id),
          protocol.apply(sim.factory(cluster.protocol())),
          service.get(),
          environment);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    started.replica = replica;
    scheduler.every(Protocol.TICK_MILLIS, started::isCurrent, replica::tick);
    recovery.onOpened(cluster, replica, started::visitor);
    return replica.receiver();
  }

  private Receiver openPetitioner(Life started, PublicKeys fresh) {
    Cluster cluster = epochs.current();
    Petitioner petitioner = new Petitioner(
        cluster,
        id,
        fresh,
        counter.openAfresh(cluster),
        pace.stage("notary", started),
        pace.clock());
    Visitor visitor = started.visitor(fresh);
    scheduler.every(Protocol.TICK_MILLIS, started::isCurrent, () -> petitioner.tick(visitor));
    return petitioner;
  }

  /** New keys come with an empty log, unless a counter's stream must go on. */
  private void takeUpKeys(Cluster cluster) {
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

  private Receiver openRetiree(Life started) {
    return new Retiree(epochs, store, pace.stage("serve", started), pace.clock(), () -> {
      hasRetired = true;
      kill();
    });
  }

  LogBound logBound() {
    return logBound;
  }
}
