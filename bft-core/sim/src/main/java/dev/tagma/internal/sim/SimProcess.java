package dev.tagma.internal.sim;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.PublicKeys;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.Retired;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.epoch.Epochs;
import dev.tagma.internal.epoch.Handover;
import dev.tagma.internal.link.Receiver;
import dev.tagma.internal.link.Visit;
import dev.tagma.internal.link.Visitor;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.protocol.Protocol;
import dev.tagma.internal.replica.AdminMessage;
import dev.tagma.internal.replica.Environment;
import dev.tagma.internal.replica.Monitor;
import dev.tagma.internal.replica.Petitioner;
import dev.tagma.internal.replica.Recovery;
import dev.tagma.internal.replica.Replica;
import dev.tagma.internal.replica.Retiree;
import dev.tagma.internal.state.StateDamage;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.Optional;
import java.util.SplittableRandom;
import java.util.concurrent.Executor;
import org.jspecify.annotations.Nullable;

/** One run of a {@link SimReplica}'s process in one epoch, from its start to its death. */
final class SimProcess implements Executor, Environment.Keeper {
  private final Simulation sim;
  private final Scheduler scheduler;
  private final SimReplica machine;
  private final ReplicaId id;
  private final Epochs epochs;
  private final Pace pace;
  private final StateCare care;
  private final SimRecovery recovery;

  private SimNetwork.@Nullable Node node;
  private @Nullable Replica replica;

  SimProcess(Simulation sim, SimReplica machine, Pace pace) {
    this.sim = sim;
    this.machine = machine;
    this.pace = pace;
    scheduler = sim.scheduler();
    id = machine.id();
    epochs = machine.epochs();
    care = machine.care();
    recovery = machine.recovery();
  }

  Optional<SimNetwork.Node> node() {
    return Optional.ofNullable(node);
  }

  /** Returns its replica, unless it petitions or has retired. */
  Optional<Replica> replica() {
    return Optional.ofNullable(replica);
  }

  private boolean isCurrent() {
    return machine.runs(this);
  }

  void boot() {
    care.repair();
    if (recovery.mustPetition(epochs)) {
      PublicKeys fresh = recovery.makeKeys(true);
      join(
          machine.hasSeat(epochs.current())
              ? Party.of(id, epochs)
              : new Party(
                  new Retired(id),
                  fresh,
                  epochs,
                  Optional.of(machine.credentials().address())),
          openPetitioner(fresh));
    } else {
      Party party = machine.credentials().in(epochs).orElseThrow();
      join(
          party,
          party.principal().equals(id)
              ? openReplica()
              : party.isAdmitted() ? openRetiree() : new Puppet());
    }
  }

  private void join(Party party, Receiver receiver) {
    SimNetwork.Node node = machine.software().join(sim.network(), party, receiver);
    node.follow(this::learn);
    this.node = node;
  }

  private Receiver openReplica() {
    Cluster cluster = epochs.current();
    machine.takeUpKeys(cluster);
    Environment environment = new Environment(
        pace.clock(),
        pace.batchClock(machine.steadyClock(), cluster),
        sim.timeoutMillis(),
        name -> pace.stage(name, this),
        1,
        // Every other replica runs commands in parallel, so that each kind checks the other.
        new ShuffledWorkers(2 - id.index() % 2, new SplittableRandom(scheduler.micros())),
        pace.clock()::elapsedMillis,
        machine.replyMark(),
        machine.disk(),
        machine.log(),
        machine.store(),
        care.damagedCopy(),
        care.scrubSettings(),
        // An intruder's processes share one counter, and use their own only to check UIs.
        certified -> machine.software().isCorrupt()
            ? sim.keys().usig(cluster, id, certified)
            : machine.watchedCounter().open(cluster, certified),
        () -> ToClient.UsigState.NONE,
        () -> new Encoder()
            .fixed64(scheduler.random().nextLong())
            .fixed64(scheduler.random().nextLong())
            .toBytes(),
        this,
        new Monitor() {
          @Override
          public void onBatch(Batch batch) {
            machine.logBound().onBatch(batch);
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
          machine.software().protocol(sim.factory(cluster.protocol())),
          machine.software().newService(),
          environment);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    this.replica = replica;
    scheduler.every(Protocol.TICK_MILLIS, this::isCurrent, replica::tick);
    recovery.onOpened(cluster, replica, this::visitor);
    return replica.receiver();
  }

  private Receiver openPetitioner(PublicKeys fresh) {
    Cluster cluster = epochs.current();
    Petitioner petitioner = new Petitioner(
        cluster,
        id,
        fresh,
        machine.watchedCounter().openAfresh(cluster),
        pace.stage("notary", this),
        pace.clock());
    Visitor visitor = visitor(fresh);
    scheduler.every(Protocol.TICK_MILLIS, this::isCurrent, () -> petitioner.tick(visitor));
    return petitioner;
  }

  private Receiver openRetiree() {
    return new Retiree(
        epochs, machine.store(), pace.stage("serve", this), pace.clock(), machine::retire);
  }

  private Visitor visitor(PublicKeys fresh) {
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

  /** The stages run on for a moment, and the machine may fail before it has recorded the epoch. */
  private void learn(Epochs later) {
    sim.onProven(later);
    scheduler.after(
        pace.taskMicros("keeper"),
        () -> execute(() -> {
          machine.fuse().step();
          machine.enter(later);
        }));
  }

  @Override
  public void execute(Runnable task) {
    try {
      if (isCurrent()) {
        task.run();
      }
    } catch (Fuse.Blown blown) {
      machine.onBlown();
    } catch (StateDamage damage) {
      // As a real replica's server does.
      care.onDamage(damage);
      recovery.running().ifPresent(running -> running.onDamage(damage));
      machine.reopen();
    } catch (RuntimeException failure) {
      if (recovery.survives(epochs.current(), failure)) {
        if (recovery.running().orElseThrow().suspectsState()) {
          care.onDamage(new StateDamage("the replica fails with an empty log too"));
        }
        machine.reopen();
      } else {
        machine.onHalted(failure);
      }
    }
  }
}
