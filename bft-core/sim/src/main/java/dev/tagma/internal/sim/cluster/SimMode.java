package dev.tagma.internal.sim.cluster;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.PublicKeys;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.RetiredReplicaId;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.epoch.EpochCertificate;
import dev.tagma.internal.epoch.EpochChain;
import dev.tagma.internal.lifecycle.RecoveryDriver;
import dev.tagma.internal.lifecycle.ReplicaLifecycle;
import dev.tagma.internal.link.Receiver;
import dev.tagma.internal.link.RekeyClient;
import dev.tagma.internal.link.RekeyRequest;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.protocol.Protocol;
import dev.tagma.internal.replica.Replica;
import dev.tagma.internal.replica.env.Environment;
import dev.tagma.internal.replica.env.ExecutionEnvironment;
import dev.tagma.internal.replica.env.OrderingEnvironment;
import dev.tagma.internal.replica.env.RecoveryStatus;
import dev.tagma.internal.replica.env.ReplicaListener;
import dev.tagma.internal.replica.env.ReplicaStorage;
import dev.tagma.internal.replica.env.StageContext;
import dev.tagma.internal.replica.env.Supervisor;
import dev.tagma.internal.replica.reconfig.RetiringReplica;
import dev.tagma.internal.replica.recovery.RejoinRequester;
import dev.tagma.internal.sim.engine.Scheduler;
import dev.tagma.internal.sim.engine.ShuffledWorkers;
import dev.tagma.internal.sim.keys.SimKeys;
import dev.tagma.internal.sim.network.ScriptedPeer;
import dev.tagma.internal.sim.network.SimEndpoint;
import dev.tagma.internal.sim.network.SimNetwork;
import java.io.IOException;
import java.util.Optional;
import java.util.SplittableRandom;
import java.util.concurrent.Executor;
import org.jspecify.annotations.Nullable;

/**
 * The stages and the connections that a {@link SimProcess} has in one state of its life cycle, such
 * as member or retiring. It runs their tasks until it is closed, and passes their events and
 * failures to the life cycle.
 */
final class SimMode implements Executor, Supervisor {
  private static final long JOIN_ATTEMPT_MILLIS = 5_000;

  private final Simulation sim;
  private final Scheduler scheduler;
  private final SimReplica machine;
  private final SimProcess process;
  private final ReplicaId id;
  private final EpochChain epochs;
  private final SimTiming timing;
  private SimNetwork.@Nullable Node node;
  private @Nullable Replica replica;
  private boolean isOpen = true;

  SimMode(Simulation sim, SimReplica machine, SimProcess process, SimTiming timing) {
    this.sim = sim;
    this.machine = machine;
    this.process = process;
    this.timing = timing;
    scheduler = sim.scheduler();
    id = machine.id();
    epochs = machine.epochs();
  }

  Optional<SimNetwork.Node> node() {
    return Optional.ofNullable(node);
  }

  /** Returns the running replica, which only a member has. */
  Optional<Replica> replica() {
    return Optional.ofNullable(replica);
  }

  Replica openMember() throws IOException {
    ClusterConfig cluster = epochs.current();
    Replica opened = Replica.open(
        epochs,
        id,
        sim.keys().keyring(cluster, id),
        machine.build().protocol(sim.factory(cluster.protocol())),
        machine.build().newService(),
        environment(cluster));
    replica = opened;
    scheduler.every(Protocol.TICK_MILLIS, () -> isOpen, opened::tick);
    scheduler.every(RecoveryDriver.POLL_MILLIS, () -> isOpen, this::pollRecovery);
    join(SimEndpoint.of(id, epochs), opened.receiver());
    return opened;
  }

  /** Has a member ask its peers for permission to stop, if a recovery is due. */
  void pollRecovery() {
    replica()
        .ifPresent(member -> process
            .recoveries()
            .poll(
                member,
                machine.recovery().maxWaitMillis(),
                () -> post(0, ReplicaLifecycle::onMayRecover)));
  }

  void renewKeys(PublicKeys fresh) {
    requireNonNull(replica).renewKeys(fresh, rekeyClient(fresh));
  }

  void openRejoining(PublicKeys fresh) {
    ClusterConfig cluster = epochs.current();
    RejoinRequester requester = new RejoinRequester(
        cluster,
        id,
        fresh,
        machine.trustedCounter().openWithoutLog(cluster),
        timing.stage("notary", this),
        timing.clock());
    RekeyClient rekeyClient = rekeyClient(fresh);
    scheduler.every(Protocol.TICK_MILLIS, () -> isOpen, () -> requester.tick(rekeyClient));
    join(
        machine.isMemberOf(cluster) ? SimEndpoint.of(id, epochs) : listeningNonMember(fresh),
        requester);
  }

  void openJoining(PublicKeys staged) {
    join(
        new SimEndpoint(new RetiredReplicaId(id), staged, epochs, Optional.empty()),
        new ScriptedPeer());
    post(JOIN_ATTEMPT_MILLIS * 1000, ReplicaLifecycle::onJoinTimeout);
  }

  void openRetiring() {
    join(
        listeningNonMember(epochs.previous().orElseThrow().member(id).keys()),
        new RetiringReplica(
            epochs,
            machine.store(),
            timing.stage("serve", this),
            timing.clock(),
            () -> post(0, ReplicaLifecycle::onStateTransferred)));
  }

  /** Drops this mode's connections, and all its tasks from now on. */
  void close() {
    isOpen = false;
    node().ifPresent(SimNetwork.Node::leave);
  }

  @Override
  public void execute(Runnable task) {
    if (isOpen) {
      process.deliver(lifecycle -> {
        try {
          task.run();
        } catch (RuntimeException failure) {
          lifecycle.onFailure(failure);
        }
      });
    }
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
  public RecoveryStatus recovery() {
    return process.recoveries();
  }

  /**
   * Moves the machine to later epochs after a short delay. As in a real process, the stages keep
   * running meanwhile, and the machine may crash before it has recorded the new epoch.
   */
  private void onLaterEpochs(EpochChain later) {
    sim.onEpochsProven(later);
    post(timing.taskDelayMicros("keeper"), lifecycle -> {
      machine.crashPoint().step();
      lifecycle.onLaterEpochs(later);
    });
  }

  /**
   * Delivers an event to the life cycle after a delay, unless this mode has been closed by then.
   */
  private void post(long delayMicros, ReplicaLifecycle.Event event) {
    scheduler.after(delayMicros, () -> {
      if (isOpen) {
        process.deliver(event);
      }
    });
  }

  private SimEndpoint listeningNonMember(PublicKeys keys) {
    return new SimEndpoint(
        new RetiredReplicaId(id),
        keys,
        epochs,
        Optional.of(machine.credentials().address()));
  }

  private void join(SimEndpoint endpoint, Receiver receiver) {
    SimNetwork.Node node = machine.build().join(sim.network(), endpoint, receiver);
    node.setEpochListener(this::onLaterEpochs);
    this.node = node;
  }

  private RekeyClient rekeyClient(PublicKeys fresh) {
    return (message, onWorkingMember) -> requireNonNull(node)
        .sendRekeyRequest(new RekeyRequest(id, fresh.tls(), message), onWorkingMember);
  }

  private Environment environment(ClusterConfig cluster) {
    SimStateRepair stateRepair = machine.stateRepair();
    return new Environment(
        new StageContext(timing.clock(), name -> timing.stage(name, this), new ReplicaListener() {
          @Override
          public void onBatch(Batch batch) {
            machine.logBound().onBatch(batch);
          }

          @Override
          public void onFetched(long bytesFromPeers) {
            stateRepair.onFetched(bytesFromPeers);
          }
        }),
        1,
        new OrderingEnvironment(
            timing.batchClock(machine.steadyClock(), cluster),
            sim.timeoutMillis(),
            // A Byzantine replica's processes certify with one shared counter. The counter that
            // they
            // open here only verifies USIG certificates.
            certified -> machine.build().isByzantine()
                ? sim.keys().usig(cluster, id, certified)
                : machine.trustedCounter().open(cluster, certified),
            () -> new Encoder()
                .fixed64(scheduler.random().nextLong())
                .fixed64(scheduler.random().nextLong())
                .toBytes(),
            sim.vouching()),
        new ExecutionEnvironment(
            // Replicas with even ids run commands in parallel and the others in sequence, so that
            // each
            // way of executing checks the other.
            new ShuffledWorkers(2 - id.index() % 2, new SplittableRandom(scheduler.micros())),
            timing.clock()::elapsedMillis,
            machine.replyMark(),
            () -> ToClient.UsigState.NONE),
        new ReplicaStorage(
            machine.disk(),
            machine.log(),
            machine.store(),
            stateRepair.damagedCopy(),
            stateRepair.scrubSettings()),
        this);
  }
}
