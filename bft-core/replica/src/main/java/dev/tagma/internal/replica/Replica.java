package dev.tagma.internal.replica;

import dev.tagma.Service;
import dev.tagma.internal.abort.AbortMessage;
import dev.tagma.internal.cluster.CheckpointId;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.cluster.PublicKeys;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.epoch.ConfigChange;
import dev.tagma.internal.epoch.EpochChain;
import dev.tagma.internal.execution.SlotReport;
import dev.tagma.internal.failure.FailureKind;
import dev.tagma.internal.failure.ReplayFailedException;
import dev.tagma.internal.link.Link;
import dev.tagma.internal.link.Receiver;
import dev.tagma.internal.link.RekeyClient;
import dev.tagma.internal.log.Log;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.protocol.Protocol;
import dev.tagma.internal.replica.checkpoint.Checkpointer;
import dev.tagma.internal.replica.checkpoint.Scrubber;
import dev.tagma.internal.replica.checkpoint.StateServer;
import dev.tagma.internal.replica.env.Environment;
import dev.tagma.internal.replica.feed.CommitWatermarks;
import dev.tagma.internal.replica.history.ReplayedLog;
import dev.tagma.internal.replica.ordering.OrderingStage;
import dev.tagma.internal.replica.peer.AdminMessage;
import dev.tagma.internal.replica.peer.PeerMessage;
import dev.tagma.internal.replica.reconfig.AdminHandler;
import dev.tagma.internal.replica.reconfig.EpochCertificateCollector;
import dev.tagma.internal.replica.recovery.KeyRenewalHandler;
import dev.tagma.internal.replica.reply.ExecutionStage;
import dev.tagma.internal.stage.Stage;
import dev.tagma.internal.state.StateVerifier;
import dev.tagma.internal.state.StoredState;
import dev.tagma.internal.store.OrderedStore;
import dev.tagma.internal.store.Writes;
import dev.tagma.internal.time.Clock;
import dev.tagma.internal.usig.Usig;
import dev.tagma.internal.usig.UsigCertificate;
import java.io.IOException;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.Executor;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Consumer;
import java.util.function.Supplier;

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
  private final Checkpointer checkpointer;
  private final Stage checkpointStage;
  private final Stage usigStage;
  private final Stage serveStage;
  private final StateServer stateServer;
  private final Scrubber scrubber;
  private final StoredState state;
  private final ClusterConfig cluster;
  private final EpochCertificateCollector epochCertificates;
  private final AdminHandler adminHandler;
  private final KeyRenewalHandler keyRenewals;
  private final Receiver receiver;
  private final List<Runnable> ticks;
  private final Runnable scrubTick;
  private final Runnable executionTick;
  private final Clock clock;

  /**
   * When the latest tick was posted, in elapsed microseconds. The ordering stage measures its own
   * queueing delay by it.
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
    Wiring wiring = new Wiring();
    cluster = keyring.cluster();
    state = replayed.state();
    witness = cluster.isWitness(self);
    log = replayed.log();
    checkpointStage = environment.stages().apply("checkpoint");
    usigStage = environment.stages().apply("usig");
    usigStage.markBrief();
    serveStage = environment.stages().apply("serve");
    stateServer = new StateServer(environment.clock());
    checkpointer = new Checkpointer(epochs, self, environment, replayed, wiring);
    scrubber = new Scrubber(
        environment, onReady -> checkpointStage.post(() -> checkpointer.supplyVerifier(onReady)));
    scrubTick = atMostOneWaiting(scrubber.stage()::post, scrubber::onTick);
    execution = new ExecutionStage(keyring, self, service, environment, replayed, wiring);
    executionTick = atMostOneWaiting(execution.stage()::post, execution::onTick);
    clock = environment.clock();
    ordering = new OrderingStage(self, keyring, environment, replayed, wiring);
    epochCertificates = new EpochCertificateCollector(
        self, keyring, ordering.peers(), environment.supervisor()::onEpochCertificate);
    adminHandler = new AdminHandler(self, keyring, environment.supervisor(), stateServer, ordering);
    if (!state.isPartial()) {
      stateServer.onStored(state.checkpoint(), state.pin());
      epochCertificates.onStored(state.checkpoint(), state.changeEndingEpoch(cluster));
    }
    Protocol<?> protocol = ordering.start(factory, replayed.protocolRecords());
    keyRenewals = new KeyRenewalHandler(self, keyring, environment, ordering);
    receiver =
        new VerifyStage<>(keyring, environment, protocol, ordering, execution, keyRenewals, wiring);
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
    try {
      return replay(epochs, self, keyring, factory, service, environment);
    } catch (RuntimeException e) {
      throw FailureKind.of(e) == FailureKind.BUG ? new ReplayFailedException(e) : e;
    }
  }

  private static Replica replay(
      EpochChain epochs,
      ReplicaId self,
      Keyring keyring,
      Protocol.Factory factory,
      Service service,
      Environment environment)
      throws IOException {
    ReplayedLog replayed = ReplayedLog.read(
        StoredState.open(environment.store(), keyring.cluster()),
        environment.disk(),
        environment.log());
    try {
      replayed.state().checkAtStartup(keyring.cluster());
      return new Replica(
          epochs,
          self,
          keyring,
          factory,
          service,
          environment,
          replayed.moveToCurrentEpoch(epochs, self, factory));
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
   * {@code restart} on the ordering stage. A primary steps down first. Thread-safe.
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

  /**
   * Connects the stages: it turns each call that one stage makes into a task on the stage that
   * handles it.
   */
  private final class Wiring
      implements OrderingStage.Downstream,
          ExecutionStage.Downstream,
          Checkpointer.Downstream,
          VerifyStage.Handlers {
    @Override
    public void certify(Usig usig, long counter, Digest message) {
      usigStage.post(() -> {
        UsigCertificate ui = usig.createUi(counter, message);
        ordering.post(() -> ordering.onCertified(ui));
      });
    }

    @Override
    public void enterView(long view, boolean active, long readableFrom) {
      execution.stage().post(() -> execution.enterView(view, active, readableFrom));
    }

    @Override
    public void checkExecuted(Envelope envelope, Consumer<Boolean> executed) {
      execution.stage().post(envelope.header().client(), () -> {
        boolean answer = execution.replyFromCache(envelope);
        ordering.post(() -> executed.accept(answer));
      });
    }

    @Override
    public void execute(long slot, Digest history, Supplier<Batch> batch) {
      execution.stage().post(() -> execution.execute(slot, history, batch));
    }

    @Override
    public void setWatermarks(CommitWatermarks watermarks) {
      execution.stage().post(() -> execution.onWatermarks(watermarks));
    }

    @Override
    public void rollBackTo(long slot) {
      execution.stage().post(() -> execution.rollBackTo(slot));
    }

    @Override
    public void undoAfter(long slot) {
      execution.stage().post(() -> execution.undoAfter(slot));
    }

    @Override
    public void reexecuteFrom(long slot) {
      ordering.post(() -> ordering.repeatFrom(slot));
    }

    @Override
    public void onRolledBack(long slot) {
      checkpointStage.post(() -> checkpointer.rollBackTo(slot));
    }

    @Override
    public void requestSlowPath(long slot) {
      ordering.post(() -> ordering.requestSlowPath(slot));
    }

    @Override
    public void onSlotExecuted(
        long slot, Digest history, List<Envelope> envelopes, SlotReport report) {
      ordering.post(() -> ordering.onExecuted(slot, history, envelopes, report));
    }

    @Override
    public void send(ReplicaId to, AbortMessage message) {
      ordering.post(() -> ordering.sendOnceDurable(to, new PeerMessage.OfAbort(message)));
    }

    @Override
    public void logAbort(AbortMessage record, Runnable then) {
      ordering.post(() -> ordering.logAbort(record, then));
    }

    @Override
    public void fetchState() {
      ordering.post(ordering::fetchStateUnlessFetching);
    }

    @Override
    public void onCheckpointDue(long slot, Digest history, Writes writes) {
      checkpointStage.post(() -> checkpointer.onFrozen(slot, history, writes));
    }

    @Override
    public void onCheckpointHashed(CheckpointId checkpoint) {
      ordering.post(() -> ordering.onCheckpoint(checkpoint));
      execution.stage().post(() -> execution.onHashed(checkpoint));
    }

    @Override
    public void onStateDiverged(long slot) {
      execution.stage().post(() -> execution.onDiverged(slot));
      ordering.post(ordering::fetchState);
    }

    @Override
    public void stable(CheckpointId checkpoint) {
      if (witness) {
        releaseUpTo(checkpoint);
      } else {
        // Go through the execution stage, so that the stable checkpoint cannot overtake a rollback
        // on its way to the checkpoint stage.
        execution.stage().post(() -> {
          execution.onStable(checkpoint.slot());
          checkpointStage.post(() -> checkpointer.onStable(checkpoint));
        });
      }
    }

    @Override
    public void fetch(CheckpointId checkpoint) {
      // Go through the execution stage, which must stop reading the store and the log before the
      // state transfer changes them.
      execution.stage().post(() -> {
        Writes rest = execution.suspend();
        ordering.post(ordering::onSuspended);
        if (witness) {
          ordering.post(() -> ordering.onFetched(checkpoint));
        } else {
          checkpointStage.post(() -> checkpointer.fetch(checkpoint, rest));
        }
      });
    }

    @Override
    public void onFetchProgress(int percent) {
      execution.stage().post(() -> execution.onFetchProgress(percent));
    }

    @Override
    public void postToCheckpointStage(Runnable task) {
      checkpointStage.post(task);
    }

    @Override
    public void onFetchStalled() {
      ordering.post(ordering::onFetchStalled);
    }

    @Override
    public void onCheckpointFetched(CheckpointId checkpoint, OrderedStore.Pinned pinned) {
      publishStored(checkpoint, pinned);
      ordering.post(() -> ordering.onFetched(checkpoint));
    }

    @Override
    public void resume(CheckpointId checkpoint, long logEnd) {
      execution.stage().post(() -> execution.resume(checkpoint, logEnd));
    }

    @Override
    public void send(Principal peer, PeerMessage message) {
      byte[] encoded = message.encode();
      ordering.post(() -> ordering.peers().send(peer, encoded));
    }

    @Override
    public void onWantState(Link peer, PeerMessage.WantState want, Runnable done) {
      serveStage.post(peer.peer(), () -> {
        peer.send(stateServer.answer(peer.peer(), want).encode());
        done.run();
      });
    }

    @Override
    public void onAdminMessage(Link admin, AdminMessage message, Runnable done) {
      serveStage.post(admin.peer(), () -> adminHandler.handle(admin, message, done));
    }

    @Override
    public void onEndorsement(PeerMessage.Endorsement endorsement, Runnable done) {
      ordering.post(endorsement.signature().signer(), () -> {
        epochCertificates.receive(endorsement);
        done.run();
      });
    }

    @Override
    public void onStatePart(Principal peer, PeerMessage.StatePart part, Runnable done) {
      checkpointStage.post(peer, () -> {
        checkpointer.onStatePart(peer, part);
        done.run();
      });
    }

    @Override
    public void onCheckpointStored(CheckpointId checkpoint, OrderedStore.Pinned pinned) {
      publishStored(checkpoint, pinned);
      releaseUpTo(checkpoint);
    }

    /**
     * Offers a stored checkpoint to peers for state transfer, and has it signed if it closes the
     * epoch. This must run on the checkpoint stage, while the store still holds that checkpoint.
     */
    private void publishStored(CheckpointId checkpoint, OrderedStore.Pinned pinned) {
      Optional<ConfigChange> change = state.changeEndingEpoch(cluster);
      serveStage.post(() -> stateServer.onStored(checkpoint, pinned));
      ordering.post(() -> epochCertificates.onStored(checkpoint, change));
    }

    /**
     * Tells the execution and ordering stages that they can drop the writes and log records that a
     * checkpoint covers.
     */
    private void releaseUpTo(CheckpointId checkpoint) {
      execution.stage().post(() -> execution.onStored(checkpoint));
      ordering.post(() -> ordering.onStored(checkpoint.slot()));
    }
  }
}
