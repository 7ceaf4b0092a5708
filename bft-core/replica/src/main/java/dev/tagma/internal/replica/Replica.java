package dev.tagma.internal.replica;

import static java.util.Objects.requireNonNull;

import dev.tagma.Service;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.PublicKeys;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.epoch.EpochChain;
import dev.tagma.internal.link.Receiver;
import dev.tagma.internal.link.RekeyClient;
import dev.tagma.internal.log.Log;
import dev.tagma.internal.protocol.Protocol;
import dev.tagma.internal.replica.checkpoint.Checkpointer;
import dev.tagma.internal.replica.checkpoint.Scrubber;
import dev.tagma.internal.replica.checkpoint.StateServer;
import dev.tagma.internal.replica.env.Environment;
import dev.tagma.internal.replica.env.ReplicaStorage;
import dev.tagma.internal.replica.env.StageContext;
import dev.tagma.internal.replica.env.Supervisor;
import dev.tagma.internal.replica.history.ReplayedLog;
import dev.tagma.internal.replica.ordering.OrderingStage;
import dev.tagma.internal.replica.reconfig.AdminHandler;
import dev.tagma.internal.replica.reconfig.EpochCertificateCollector;
import dev.tagma.internal.replica.recovery.KeyRenewalHandler;
import dev.tagma.internal.replica.reply.ExecutionStage;
import dev.tagma.internal.stage.Stage;
import dev.tagma.internal.state.StateVerifier;
import dev.tagma.internal.state.StoredState;
import dev.tagma.internal.time.Clock;
import java.io.IOException;
import java.util.List;
import java.util.concurrent.Executor;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * One replica for one epoch. This class creates the replica's stages, and connects them by their
 * queues:
 *
 * <pre>
 * network -> verify -> order -> log -> usig -> network
 *                        \-> execute -> read -> reply
 *                               \-> checkpoint -> scrub
 * </pre>
 *
 * <p>Threads, sockets, disks and time all come from the {@link Environment}. No stage may run
 * before {@link #open} has returned.
 */
public final class Replica {
  private final boolean witness;
  private final Log log;
  private final OrderingStage ordering;
  private final ExecutionStage execution;
  private final Scrubber scrubber;
  private final KeyRenewalHandler keyRenewals;
  private final Receiver receiver;
  private final List<Runnable> ticks;
  private final Runnable scrubTick;
  private final Runnable executionTick;
  private final StateServer stateServer;
  private final Runnable unpinTick;
  private final Clock clock;

  /**
   * When {@link #tick} was last called, in elapsed microseconds. The ordering stage measures its
   * own queueing delay from this time. Each call overwrites it, even while an earlier tick is still
   * queued, so the measured delay is at most about one tick.
   */
  private volatile long tickedAt;

  private Replica(
      EpochChain epochs,
      ReplicaId self,
      Keyring keyring,
      Protocol.Factory factory,
      Service service,
      Environment environment,
      ReplayedLog replayed) {
    ClusterConfig cluster = keyring.cluster();
    StoredState state = replayed.state();
    StageContext context = environment.context();
    ReplicaStorage storage = environment.storage();
    Supervisor supervisor = environment.supervisor();
    witness = cluster.isWitness(self);
    log = replayed.log();
    clock = context.clock();

    // The stages refer to each other in a circle, so they are connected once all of them exist.
    AtomicReference<@Nullable Stages> connected = new AtomicReference<>();
    Supplier<Stages> others = () ->
        requireNonNull(connected.get(), "a stage has called another while it was being created");
    Stage checkpointStage = context.stages().newStage("checkpoint");
    Stage usigStage = context.stages().newStage("usig");
    usigStage.markBrief();
    Stage serveStage = context.stages().newStage("serve");
    stateServer = new StateServer(clock);
    unpinTick = atMostOneWaiting(serveStage::post, stateServer::unpinUnused);
    Checkpointer checkpointer = new Checkpointer(
        epochs,
        self,
        context.listener(),
        supervisor.recovery(),
        storage.damagedCopy(),
        replayed,
        new CheckpointOutputs(others, state, cluster));
    scrubber = new Scrubber(
        context,
        storage.scrub(),
        onReady -> checkpointStage.post(() -> checkpointer.supplyVerifier(onReady)));
    execution = new ExecutionStage(
        keyring,
        self,
        service,
        context,
        environment.execution(),
        storage.store(),
        environment.ordering().batchClock(),
        replayed,
        new ExecutionOutputs(others));
    ordering = new OrderingStage(
        self,
        keyring,
        context,
        environment.ordering(),
        replayed,
        new OrderingOutputs(others, witness));
    EpochCertificateCollector epochCertificates = new EpochCertificateCollector(
        self, keyring, ordering.peers(), supervisor::onEpochCertificate);
    Stages stages = new Stages(
        ordering,
        execution,
        checkpointStage,
        checkpointer,
        usigStage,
        serveStage,
        stateServer,
        epochCertificates);
    connected.set(stages);

    if (!state.isPartial()) {
      stateServer.onStored(state.checkpoint(), state.pin());
      epochCertificates.onStored(state.checkpoint(), state.changeEndingEpoch(cluster));
    }
    Protocol<?> protocol = ordering.start(factory, replayed.protocolRecords());
    keyRenewals = new KeyRenewalHandler(
        self, keyring, context, environment.ordering().usig(), supervisor.recovery(), ordering);
    receiver = new VerifyStage<>(
        keyring,
        protocol,
        new Verifiers(cluster, context.stages(), environment.verifiers(), ordering),
        stages,
        keyRenewals,
        new AdminHandler(self, keyring, epochs, supervisor, stateServer, ordering, clock),
        context.listener());
    scrubTick = atMostOneWaiting(scrubber.stage()::post, scrubber::onTick);
    executionTick = atMostOneWaiting(execution.stage()::post, execution::onTick);
    ticks = List.of(
        atMostOneWaiting(ordering::post, () -> {
          ordering.onTick(clock.elapsedMicros() - tickedAt, execution.waitingAt());
          epochCertificates.onTick();
          keyRenewals.onTick();
        }),
        atMostOneWaiting(checkpointStage::post, checkpointer::onTick));
  }

  /**
   * Opens a replica from its stored state and its log, to run in the current epoch. The keyring
   * must belong to that epoch.
   */
  public static Replica open(
      EpochChain epochs,
      ReplicaId self,
      Keyring keyring,
      Protocol.Factory factory,
      Service service,
      Environment environment)
      throws IOException {
    ReplicaStorage storage = environment.storage();
    ReplayedLog replayed = ReplayedLog.read(
        StoredState.open(storage.store(), keyring.cluster()), storage.disk(), storage.log());
    try {
      replayed.state().checkAtStartup(keyring.cluster());
      ReplayedLog current = replayed.moveToCurrentEpoch(epochs, self, factory);
      return new Replica(epochs, self, keyring, factory, service, environment, current);
    } catch (IOException | RuntimeException e) {
      replayed.log().close();
      throw e;
    }
  }

  /**
   * Returns the owner id that is stored in a replica's log, so that no other replica or cluster can
   * open that log by mistake.
   */
  public static Digest logOwner(ClusterConfig cluster, ReplicaId replica) {
    return Digest.of(new Encoder().raw(cluster.id()).value(replica));
  }

  /**
   * Returns the receiver to which the network must deliver this replica's connections and messages.
   */
  public Receiver receiver() {
    return receiver;
  }

  /**
   * Drives the timers of all stages. It must be called every {@link Protocol#TICK_MILLIS}.
   * Thread-safe.
   */
  public void tick() {
    tickedAt = clock.elapsedMicros();
    ticks.forEach(Runnable::run);
    if (execution.needsTicks()) {
      executionTick.run();
    }
    if (stateServer.isUnpinningDue()) {
      unpinTick.run();
    }
    if (!witness && scrubber.needsTicks()) {
      scrubTick.run();
    }
  }

  /**
   * Scrubs the latest stored checkpoint at full speed, once any state transfer has ended. If the
   * state is sound, {@code done} is called on the scrub stage, and must not block. Otherwise that
   * stage fails with a {@link dev.tagma.internal.store.StateDamageException}. A witness has no
   * state, and reports zeros. Thread-safe.
   */
  public void scrub(Consumer<StateVerifier.Report> done) {
    scrubber
        .stage()
        .post(
            witness
                ? () -> done.accept(new StateVerifier.Report(0, 0, 0))
                : () -> scrubber.scrubNow(done));
  }

  /**
   * Waits until the peers agree that this replica may restart for proactive recovery, and then runs
   * {@code restart} on the ordering stage. A primary tries to step down first, which is a further,
   * bounded wait. Thread-safe.
   *
   * @param maxWaitMillis how long to wait for the peers before going ahead without their agreement
   */
  public void scheduleRecovery(long maxWaitMillis, Runnable restart) {
    ordering.post(() -> keyRenewals.scheduler().schedule(maxWaitMillis, restart));
  }

  /**
   * Starts a key renewal, which asks the cluster for a new epoch that names this replica's fresh
   * keys. It may be called only once. Thread-safe.
   *
   * @param rekeyClient makes rekey connections under the fresh keys
   */
  public void renewKeys(PublicKeys fresh, RekeyClient rekeyClient) {
    ordering.post(() -> keyRenewals.renew(fresh, rekeyClient));
  }

  /**
   * Returns an action that posts a task to a stage, unless the task is already waiting there. This
   * keeps ticks from piling up at a busy stage.
   */
  private static Runnable atMostOneWaiting(Executor stage, Runnable task) {
    AtomicBoolean waiting = new AtomicBoolean();
    return () -> {
      if (waiting.compareAndSet(false, true)) {
        stage.execute(() -> {
          waiting.set(false);
          task.run();
        });
      }
    };
  }

  /**
   * Closes the log. Every stage must have stopped.
   *
   * @param clean whether to sync the log and record a clean stop. It must be false after a failure,
   *     because a sync that follows a failed sync can succeed without having written anything
   */
  public void close(boolean clean) throws IOException {
    try (log) {
      if (clean) {
        log.markCleanStop();
      }
    }
  }
}
