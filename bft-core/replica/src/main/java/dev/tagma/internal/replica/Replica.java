package dev.tagma.internal.replica;

import dev.tagma.Service;
import dev.tagma.internal.abort.AbortMessage;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.cluster.PublicKeys;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.Snapshot;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.epoch.Change;
import dev.tagma.internal.epoch.Epochs;
import dev.tagma.internal.execution.SlotReport;
import dev.tagma.internal.link.Link;
import dev.tagma.internal.link.Receiver;
import dev.tagma.internal.link.Visitor;
import dev.tagma.internal.log.Log;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.protocol.Protocol;
import dev.tagma.internal.stage.Stage;
import dev.tagma.internal.state.Audit;
import dev.tagma.internal.state.Store;
import dev.tagma.internal.state.StoredState;
import dev.tagma.internal.state.Writes;
import dev.tagma.internal.usig.Ui;
import dev.tagma.internal.usig.Usig;
import dev.tagma.internal.util.Clock;
import java.io.IOException;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.Executor;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Consumer;
import java.util.function.Supplier;

/**
 * A replica's stages, and the queues between them.
 *
 * <pre>
 * network -> verify -> order -> log -> usig -> network
 *                        \-> execute -> read -> reply
 *                               \-> checkpoint -> scrub
 * </pre>
 *
 * Threads, sockets, disks and time all come from the {@link Environment}. No stage may run before
 * {@link #open} has returned.
 */
public final class Replica {
  private final boolean witness;
  private final Log log;
  private final Orderer orderer;
  private final Execution execution;
  private final Checkpointer checkpointer;
  private final Stage checkpointing;
  private final Stage certifying;
  private final Stage serving;
  private final StateServer stateServer;
  private final Scrubber scrubber;
  private final StoredState state;
  private final Cluster cluster;
  private final Succession succession;
  private final AdminDesk desk;
  private final RecoveryDesk recoveries;
  private final Receiver receiver;
  private final List<Runnable> ticks;
  private final Runnable scrubTick;
  private final Runnable executionTick;
  private final Clock clock;

  /** When the tick that waits for the ordering stage was posted. */
  private volatile long tickedAt;

  private Replica(
      Epochs epochs,
      ReplicaId self,
      Keyring keyring,
      Protocol.Factory factory,
      Service service,
      Environment environment,
      Recovered recovered) {
    Wiring wiring = new Wiring();
    cluster = keyring.cluster();
    state = recovered.state();
    witness = cluster.isWitness(self);
    log = recovered.log();
    checkpointing = environment.stages().apply("checkpoint");
    certifying = environment.stages().apply("usig");
    certifying.markBrief();
    serving = environment.stages().apply("serve");
    stateServer = new StateServer(environment.clock());
    checkpointer = new Checkpointer(epochs, self, environment, recovered, wiring);
    scrubber =
        new Scrubber(environment, auditor -> checkpointing.post(() -> checkpointer.audit(auditor)));
    scrubTick = atMostOneWaiting(scrubber.stage()::post, scrubber::onTick);
    execution = new Execution(keyring, self, service, environment, recovered, wiring);
    executionTick = atMostOneWaiting(execution.stage()::post, execution::onTick);
    clock = environment.clock();
    orderer = new Orderer(self, keyring, environment, recovered, wiring);
    succession = new Succession(self, keyring, orderer.peers(), environment.keeper()::onHandover);
    desk = new AdminDesk(self, keyring, environment.keeper(), stateServer, orderer);
    if (!state.isPartial()) {
      stateServer.onStored(state.snapshot(), state.pin());
      succession.onStored(state.snapshot(), state.changeEnding(cluster));
    }
    Protocol<?> protocol = orderer.start(factory, recovered.protocolRecords());
    recoveries = new RecoveryDesk(self, keyring, environment, orderer);
    receiver =
        new Ingress<>(keyring, environment, protocol, orderer, execution, recoveries, wiring);
    ticks = List.of(
        atMostOneWaiting(orderer::post, () -> {
          orderer.onTick(clock.elapsedMicros() - tickedAt, execution.unfinished());
          succession.onTick();
          recoveries.onTick();
        }),
        atMostOneWaiting(checkpointing::post, checkpointer::onTick));
  }

  /** Recovers a replica from its disk, to run in the current epoch, which is its keyring's. */
  public static Replica open(
      Epochs epochs,
      ReplicaId self,
      Keyring keyring,
      Protocol.Factory factory,
      Service service,
      Environment environment)
      throws IOException {
    Recovered recovered = Recovered.read(
        StoredState.open(environment.store(), keyring.cluster()),
        environment.disk(),
        environment.log());
    try {
      recovered.state().checkForStart(keyring.cluster());
      return new Replica(
          epochs,
          self,
          keyring,
          factory,
          service,
          environment,
          recovered.in(epochs, self, factory));
    } catch (IOException | RuntimeException e) {
      recovered.log().close();
      throw e;
    }
  }

  /** Returns what a replica's log is marked with, so that no other replica opens it. */
  public static Digest logOwner(Cluster cluster, ReplicaId replica) {
    return Digest.of(new Encoder().raw(cluster.id()).value(replica));
  }

  /** Returns where the network is to deliver. */
  public Receiver receiver() {
    return receiver;
  }

  /** Must be called every {@link Protocol#TICK_MILLIS}. Thread-safe. */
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
   * Audits the latest stored checkpoint at full speed, once any state transfer has ended. If it is
   * sound, {@code done} is called on the scrub stage, and must not block. If not, that stage fails
   * with a {@link dev.tagma.internal.state.StateDamage}. A witness reports zeros. Thread-safe.
   */
  public void audit(Consumer<Audit.Report> done) {
    scrubber
        .stage()
        .post(witness ? () -> done.accept(new Audit.Report(0, 0, 0)) : () -> scrubber.audit(done));
  }

  /**
   * Runs {@code go} on a stage once this replica may stop to recover, or has waited so long for
   * that. Thread-safe.
   */
  public void leave(long patienceMillis, Runnable go) {
    orderer.post(() -> recoveries.leave().wish(patienceMillis, go));
  }

  /** Asks for an epoch that names fresh keys. It may be called once. Thread-safe. */
  public void renew(PublicKeys fresh, Visitor underThem) {
    orderer.post(() -> recoveries.renew(fresh, underThem));
  }

  /** Returns what posts a task to a stage, unless it is waiting there already. */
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
   * Closes the log, once every stage has stopped.
   *
   * @param clean whether to record a clean stop. After a failure that would be unsound, since a
   *     sync that follows a failed one can succeed without having written anything
   */
  public void close(boolean clean) throws IOException {
    try (log) {
      if (clean) {
        log.finish();
      }
    }
  }

  private final class Wiring
      implements Orderer.Downstream, Execution.Downstream, Checkpointer.Downstream, Ingress.Others {
    @Override
    public void certify(Usig usig, long counter, Digest message) {
      certifying.post(() -> {
        Ui ui = usig.createUi(counter, message);
        orderer.post(() -> {
          orderer.onCertified(ui);
          recoveries.onCertified(message, ui);
        });
      });
    }

    @Override
    public void enter(long view, boolean active, long readableFrom) {
      execution.stage().post(() -> execution.enter(view, active, readableFrom));
    }

    @Override
    public void recall(Envelope envelope, Consumer<Boolean> executed) {
      execution.stage().post(envelope.header().client(), () -> {
        boolean answer = execution.recall(envelope);
        orderer.post(() -> executed.accept(answer));
      });
    }

    @Override
    public void execute(long slot, Digest history, Supplier<Batch> batch) {
      execution.stage().post(() -> execution.execute(slot, history, batch));
    }

    @Override
    public void assure(Assurance assurance) {
      execution.stage().post(() -> execution.assure(assurance));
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
    public void repeatFrom(long slot) {
      orderer.post(() -> orderer.repeatFrom(slot));
    }

    @Override
    public void rolledBack(long slot) {
      checkpointing.post(() -> checkpointer.rollBackTo(slot));
    }

    @Override
    public void ask(long slot) {
      orderer.post(() -> orderer.ask(slot));
    }

    @Override
    public void executed(long slot, Digest history, List<Envelope> envelopes, SlotReport report) {
      orderer.post(() -> orderer.onExecuted(slot, history, envelopes, report));
    }

    @Override
    public void send(ReplicaId to, AbortMessage message) {
      orderer.post(() -> orderer.sendOnceDurable(to, new PeerMessage.OfAbort(message)));
    }

    @Override
    public void log(AbortMessage record, Runnable then) {
      orderer.post(() -> orderer.logAbort(record, then));
    }

    @Override
    public void fetchState() {
      orderer.post(orderer::fetchStateUnlessFetching);
    }

    @Override
    public void checkpoint(long slot, Digest history, Writes writes) {
      checkpointing.post(() -> checkpointer.onFrozen(slot, history, writes));
    }

    @Override
    public void hashed(Snapshot checkpoint) {
      orderer.post(() -> orderer.onCheckpoint(checkpoint));
      execution.stage().post(() -> execution.onHashed(checkpoint));
    }

    @Override
    public void differed(long slot) {
      execution.stage().post(() -> execution.onDiffered(slot));
      orderer.post(orderer::fetchState);
    }

    @Override
    public void stable(Snapshot checkpoint) {
      if (witness) {
        release(checkpoint);
      } else {
        // By way of execution, so that it cannot overtake a rollback.
        execution.stage().post(() -> {
          execution.onStable(checkpoint.slot());
          checkpointing.post(() -> checkpointer.onStable(checkpoint));
        });
      }
    }

    @Override
    public void fetch(Snapshot checkpoint) {
      // By way of execution, which must have stopped reading the store and the log before they
      // change.
      execution.stage().post(() -> {
        Writes rest = execution.suspend();
        orderer.post(orderer::onSuspended);
        if (witness) {
          orderer.post(() -> orderer.onFetched(checkpoint));
        } else {
          checkpointing.post(() -> checkpointer.fetch(checkpoint, rest));
        }
      });
    }

    @Override
    public void fetchedSoFar(int percent) {
      execution.stage().post(() -> execution.onFetchedSoFar(percent));
    }

    @Override
    public void later(Runnable task) {
      checkpointing.post(task);
    }

    @Override
    public void fetchStalled() {
      orderer.post(orderer::onFetchStalled);
    }

    @Override
    public void fetched(Snapshot checkpoint, Store.Pinned pinned) {
      keep(checkpoint, pinned);
      orderer.post(() -> orderer.onFetched(checkpoint));
    }

    @Override
    public void resume(Snapshot checkpoint, long logEnd) {
      execution.stage().post(() -> execution.resume(checkpoint, logEnd));
    }

    @Override
    public void send(Principal peer, PeerMessage message) {
      byte[] encoded = message.encode();
      orderer.post(() -> orderer.peers().send(peer, encoded));
    }

    @Override
    public void want(Link peer, PeerMessage.WantState want, Runnable done) {
      serving.post(peer.peer(), () -> {
        peer.send(stateServer.answer(peer.peer(), want).encode());
        done.run();
      });
    }

    @Override
    public void admin(Link admin, AdminMessage message, Runnable done) {
      serving.post(admin.peer(), () -> desk.take(admin, message, done));
    }

    @Override
    public void endorsed(PeerMessage.Endorsement endorsement, Runnable done) {
      orderer.post(endorsement.signature().signer(), () -> {
        succession.receive(endorsement);
        done.run();
      });
    }

    @Override
    public void part(Principal peer, PeerMessage.StatePart part, Runnable done) {
      checkpointing.post(peer, () -> {
        checkpointer.onStatePart(peer, part);
        done.run();
      });
    }

    @Override
    public void stored(Snapshot checkpoint, Store.Pinned pinned) {
      keep(checkpoint, pinned);
      release(checkpoint);
    }

    /** Runs on the checkpoint stage, while the store still holds that checkpoint. */
    private void keep(Snapshot checkpoint, Store.Pinned pinned) {
      Optional<Change> change = state.changeEnding(cluster);
      serving.post(() -> stateServer.onStored(checkpoint, pinned));
      orderer.post(() -> succession.onStored(checkpoint, change));
    }

    /** Lets go of what led up to a checkpoint. */
    private void release(Snapshot checkpoint) {
      execution.stage().post(() -> execution.onStored(checkpoint));
      orderer.post(() -> orderer.onStored(checkpoint.slot()));
    }
  }
}
