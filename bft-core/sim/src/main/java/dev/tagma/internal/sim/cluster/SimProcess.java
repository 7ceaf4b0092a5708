package dev.tagma.internal.sim.cluster;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.PublicKeys;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.RetiredReplicaId;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.epoch.EpochCertificate;
import dev.tagma.internal.epoch.EpochChain;
import dev.tagma.internal.link.Receiver;
import dev.tagma.internal.link.RekeyClient;
import dev.tagma.internal.link.RekeyRequest;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.protocol.Protocol;
import dev.tagma.internal.replica.Replica;
import dev.tagma.internal.replica.env.Environment;
import dev.tagma.internal.replica.env.ProactiveRecovery;
import dev.tagma.internal.replica.env.ReplicaListener;
import dev.tagma.internal.replica.peer.AdminMessage;
import dev.tagma.internal.replica.peer.RecoveryPhase;
import dev.tagma.internal.replica.reconfig.RetiringReplica;
import dev.tagma.internal.replica.recovery.RejoinRequester;
import dev.tagma.internal.sim.engine.Scheduler;
import dev.tagma.internal.sim.engine.ShuffledWorkers;
import dev.tagma.internal.sim.keys.SimKeys;
import dev.tagma.internal.sim.network.ScriptedPeer;
import dev.tagma.internal.sim.network.SimEndpoint;
import dev.tagma.internal.sim.network.SimNetwork;
import dev.tagma.internal.sim.storage.CrashPoint;
import dev.tagma.internal.store.StateDamageException;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.Optional;
import java.util.SplittableRandom;
import java.util.concurrent.Executor;
import org.jspecify.annotations.Nullable;

/**
 * The process of a {@link SimReplica}, from one start until it dies or its epoch ends. It does the
 * job of the real replica server: it opens the replica, runs its tasks, and handles its failures.
 */
final class SimProcess implements Executor, Environment.Supervisor {
  private final Simulation sim;
  private final Scheduler scheduler;
  private final SimReplica machine;
  private final ReplicaId id;
  private final EpochChain epochs;
  private final SimTiming timing;
  private final SimStateRepair stateRepair;
  private final SimRecovery recovery;

  private SimNetwork.@Nullable Node node;
  private @Nullable Replica replica;

  SimProcess(Simulation sim, SimReplica machine, SimTiming timing) {
    this.sim = sim;
    this.machine = machine;
    this.timing = timing;
    scheduler = sim.scheduler();
    id = machine.id();
    epochs = machine.epochs();
    stateRepair = machine.stateRepair();
    recovery = machine.recovery();
  }

  Optional<SimNetwork.Node> node() {
    return Optional.ofNullable(node);
  }

  /**
   * Returns the running replica. It is empty if the process is asking to rejoin, is retiring, or
   * waits to become a member.
   */
  Optional<Replica> replica() {
    return Optional.ofNullable(replica);
  }

  /**
   * Returns whether this is still the machine's running process. The tasks of a dead process are
   * dropped.
   */
  private boolean isCurrent() {
    return machine.runs(this);
  }

  /**
   * Repairs the store if it is damaged, and joins the network in the role that the epoch and any
   * recovery call for.
   */
  void boot() {
    stateRepair.repair();
    if (recovery.mustRejoin(epochs)) {
      PublicKeys fresh = recovery.makeKeys(true);
      join(
          machine.isMemberOf(epochs.current())
              ? SimEndpoint.of(id, epochs)
              : new SimEndpoint(
                  new RetiredReplicaId(id),
                  fresh,
                  epochs,
                  Optional.of(machine.credentials().address())),
          openRejoinRequester(fresh));
    } else {
      SimEndpoint endpoint = machine.credentials().endpointIn(epochs).orElseThrow();
      join(
          endpoint,
          endpoint.principal().equals(id)
              ? openReplica()
              : endpoint.isAdmitted() ? openRetiringReplica() : new ScriptedPeer());
    }
  }

  private void join(SimEndpoint endpoint, Receiver receiver) {
    SimNetwork.Node node = machine.build().join(sim.network(), endpoint, receiver);
    node.setEpochListener(this::onLaterEpochs);
    this.node = node;
  }

  private Receiver openReplica() {
    ClusterConfig cluster = epochs.current();
    machine.useKeysOf(cluster);
    Environment environment = new Environment(
        timing.clock(),
        timing.batchClock(machine.steadyClock(), cluster),
        sim.timeoutMillis(),
        name -> timing.stage(name, this),
        1,
        // Replicas with even ids run commands in parallel and the others in sequence, so that each
        // way of executing checks the other.
        new ShuffledWorkers(2 - id.index() % 2, new SplittableRandom(scheduler.micros())),
        timing.clock()::elapsedMillis,
        machine.replyMark(),
        machine.disk(),
        machine.log(),
        machine.store(),
        stateRepair.damagedCopy(),
        stateRepair.scrubSettings(),
        // A Byzantine replica's processes certify with one shared counter. The counter that they
        // open here only verifies USIG certificates.
        certified -> machine.build().isByzantine()
            ? sim.keys().usig(cluster, id, certified)
            : machine.trustedCounter().open(cluster, certified),
        () -> ToClient.UsigState.NONE,
        () -> new Encoder()
            .fixed64(scheduler.random().nextLong())
            .fixed64(scheduler.random().nextLong())
            .toBytes(),
        this,
        new ReplicaListener() {
          @Override
          public void onBatch(Batch batch) {
            machine.logBound().onBatch(batch);
          }

          @Override
          public void onFetched(long bytesFromPeers) {
            stateRepair.onFetched(bytesFromPeers);
          }
        });
    Replica replica;
    try {
      replica = Replica.open(
          epochs,
          id,
          sim.keys().keyring(cluster, id),
          machine.build().protocol(sim.factory(cluster.protocol())),
          machine.build().newService(),
          environment);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    this.replica = replica;
    scheduler.every(Protocol.TICK_MILLIS, this::isCurrent, replica::tick);
    recovery.onOpened(cluster, replica, this::rekeyClient);
    return replica.receiver();
  }

  private Receiver openRejoinRequester(PublicKeys fresh) {
    ClusterConfig cluster = epochs.current();
    RejoinRequester requester = new RejoinRequester(
        cluster,
        id,
        fresh,
        machine.trustedCounter().openWithoutLog(cluster),
        timing.stage("notary", this),
        timing.clock());
    RekeyClient rekeyClient = rekeyClient(fresh);
    scheduler.every(Protocol.TICK_MILLIS, this::isCurrent, () -> requester.tick(rekeyClient));
    return requester;
  }

  private Receiver openRetiringReplica() {
    return new RetiringReplica(
        epochs, machine.store(), timing.stage("serve", this), timing.clock(), machine::retire);
  }

  private RekeyClient rekeyClient(PublicKeys fresh) {
    return (message, onWorkingMember) -> requireNonNull(node)
        .sendRekeyRequest(new RekeyRequest(id, fresh.tls(), message), onWorkingMember);
  }

  @Override
  public void onEpochCertificate(EpochCertificate certificate) {
    onLaterEpochs(epochs.append(certificate, SimKeys.SCHEME));
  }

  @Override
  public Optional<String> objection(ClusterConfig next) {
    return Optional.empty();
  }

  @Override
  public Optional<ProactiveRecovery> recovery() {
    return recovery.running();
  }

  @Override
  public AdminMessage.RecoveryState onAskRecovery(AdminMessage.AskRecovery question) {
    return new AdminMessage.RecoveryState(RecoveryPhase.NONE, 0, "");
  }

  /**
   * Moves the machine to later epochs after a short delay. As in a real process, the stages keep
   * running meanwhile, and the machine may crash before it has recorded the new epoch.
   */
  private void onLaterEpochs(EpochChain later) {
    sim.onEpochsProven(later);
    scheduler.after(
        timing.taskDelayMicros("keeper"),
        () -> execute(() -> {
          machine.crashPoint().step();
          machine.enterEpoch(later);
        }));
  }

  @Override
  public void execute(Runnable task) {
    try {
      if (isCurrent()) {
        task.run();
      }
    } catch (CrashPoint.SimulatedCrashError crash) {
      machine.onCrashPoint();
    } catch (StateDamageException damage) {
      // Restarts the replica to repair its state, as the real replica server does.
      stateRepair.onDamage(damage);
      recovery.running().ifPresent(running -> running.onDamage(damage));
      machine.reopen();
    } catch (RuntimeException failure) {
      if (recovery.continuesAfter(epochs.current(), failure)) {
        if (recovery.running().orElseThrow().suspectsState()) {
          stateRepair.onDamage(new StateDamageException("the replica fails with an empty log too"));
        }
        machine.reopen();
      } else {
        machine.onFailure(failure);
      }
    }
  }
}
