package dev.tagma.internal.sim;

import static java.util.Objects.requireNonNull;

import dev.tagma.Bytes;
import dev.tagma.Service;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.epoch.Epochs;
import dev.tagma.internal.epoch.Handover;
import dev.tagma.internal.link.Receiver;
import dev.tagma.internal.log.Durability;
import dev.tagma.internal.log.Log;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.protocol.Host;
import dev.tagma.internal.protocol.Protocol;
import dev.tagma.internal.replica.Environment;
import dev.tagma.internal.replica.Monitor;
import dev.tagma.internal.replica.Replica;
import dev.tagma.internal.server.Protocols;
import dev.tagma.internal.state.StateDamage;
import dev.tagma.internal.usig.Usig;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.Executor;
import java.util.function.BiFunction;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.function.Supplier;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/** A machine that runs a real replica. Its disk and its store outlive the process. */
public final class SimReplica {
  private static final int SEGMENT_BYTES = 8 << 10;

  private final ReplicaId id;
  private final SimKeys keys;
  private final Scheduler scheduler;
  private final SimNetwork network;
  private final Fuse fuse = new Fuse();
  private final SimDisk disk;
  private final MemoryStore store = new MemoryStore(fuse);
  private final WatchedCounter counter;
  private final Log.Settings log;

  private Protocol.Factory protocol;
  private final long timeoutMillis;
  private Supplier<Service> service;
  private UnaryOperator<Receiver> disguise = UnaryOperator.identity();
  private Predicate<Principal> reaches = peer -> true;
  private Consumer<RuntimeException> whenHalted = failure -> {
    throw failure;
  };
  private long pausedUntilMicros;
  private final Map<String, Long> pausedStages = new HashMap<>();
  private int repairs;
  private @Nullable Life life;
  private Runnable whenBlown = this::cutPower;
  private long skewMillis;
  private double stallChance;

  /** One run of the process, from its start to its death. */
  private final class Life implements Executor {

    SimNetwork.@Nullable Node node;

    boolean isCurrent() {
      return equals(life);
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
        repairs++;
        loseState();
        start();
      } catch (RuntimeException failure) {
        whenHalted.accept(failure);
      }
    }
  }

  SimReplica(
      ReplicaId id,
      SimKeys keys,
      Scheduler scheduler,
      SimNetwork network,
      long timeoutMillis,
      Supplier<Service> service) {
    this.id = id;
    this.keys = keys;
    this.scheduler = scheduler;
    this.network = network;
    protocol = Protocols.find(keys.cluster().protocol());
    this.timeoutMillis = timeoutMillis;
    this.service = service;
    disk = new SimDisk(scheduler.random(), fuse);
    counter = new WatchedCounter(keys, id, fuse, scheduler.chance(0.5));
    log =
        new Log.Settings(Replica.logOwner(keys.cluster(), id), Durability.SYNC, "", SEGMENT_BYTES);
    try {
      Log.create(disk, log.owner(), scheduler.random().nextLong());
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  public ReplicaId id() {
    return id;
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

  /** Damages its state, which it notices when it next reads that part. */
  public void damageState() {
    store.rot(scheduler.random());
  }

  /** Returns how often it has found its state damaged. */
  public int repairs() {
    return repairs;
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
    pausedUntilMicros = scheduler.micros() + millis * 1000;
  }

  /** Stops one of its stages for a while. */
  public void pauseStage(String name, long millis) {
    pausedStages.put(name, scheduler.micros() + millis * 1000);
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
    Protocol.Factory real = protocol;
    protocol = factory((host, records) -> real.recover(wrapper.apply(host), records));
  }

  /** Has another protocol run in place of the real one, from the next start. */
  void corrupt(Function<Host, Protocol<?>> corrupted) {
    protocol = factory((host, records) -> corrupted.apply(host));
  }

  private Protocol.Factory factory(BiFunction<Host, List<Bytes>, Protocol<?>> recovery) {
    return new Protocol.Factory() {
      @Override
      public Set<ProtocolKind> kinds() {
        return Set.of(keys.cluster().protocol());
      }

      @Override
      public Protocol<?> recover(Host host, List<Bytes> records) {
        return recovery.apply(host, records);
      }
    };
  }

  public void setSkew(long millis) {
    skewMillis = millis;
  }

  /** Sets how often a task of a stage is held up for long. */
  public void setStallChance(double chance) {
    stallChance = chance;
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

  /** Ends all faults, and starts the process if it is down. */
  public void heal() {
    fuse.disarm();
    setDiskFull(false);
    pausedUntilMicros = 0;
    pausedStages.clear();
    skewMillis = 0;
    stallChance = 0;
    start();
  }

  /** Returns how many messages the process has not finished with. */
  int undone() {
    return life == null || life.node == null ? 0 : life.node.undone();
  }

  private void boot(Life started) {
    Environment environment = new Environment(
        scheduler.clock(() -> skewMillis),
        timeoutMillis,
        name -> new SimStage(scheduler, () -> taskMicros(name), started),
        1,
        disk,
        log,
        store,
        counter::open,
        () -> ToClient.UsigState.NONE,
        () -> new Encoder()
            .fixed64(scheduler.random().nextLong())
            .fixed64(scheduler.random().nextLong())
            .toBytes(),
        new Environment.Keeper() {
          @Override
          public void onHandover(Handover handover) {}

          @Override
          public Optional<String> objection(Cluster next) {
            return Optional.empty();
          }
        },
        Monitor.NONE);
    Replica replica;
    try {
      replica = Replica.open(
          Epochs.of(keys.cluster()), id, keys.keyring(id), protocol, service.get(), environment);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    started.node = network.join(id, disguise.apply(replica.receiver()), reaches);
    scheduler.every(Protocol.TICK_MILLIS, started::isCurrent, replica::tick);
  }

  private long taskMicros(String stage) {
    if (stage.equals("usig") && counter.isSlow()) {
      return counter.callMicros(scheduler.micros());
    }
    long until = Math.max(pausedUntilMicros, pausedStages.getOrDefault(stage, 0L));
    return Math.max(0, until - scheduler.micros())
        + scheduler.random().nextInt(scheduler.chance(stallChance) ? 100_000 : 100);
  }
}
