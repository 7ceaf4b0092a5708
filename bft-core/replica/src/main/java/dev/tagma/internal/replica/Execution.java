package dev.tagma.internal.replica;

import static java.util.Objects.requireNonNull;

import dev.tagma.Service;
import dev.tagma.internal.abort.Abort;
import dev.tagma.internal.abort.AbortAgreement;
import dev.tagma.internal.abort.AbortMessage;
import dev.tagma.internal.abort.ReplyMark;
import dev.tagma.internal.abort.Stop;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.Snapshot;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.execution.Machine;
import dev.tagma.internal.execution.Machine.Slot;
import dev.tagma.internal.execution.Parallelism;
import dev.tagma.internal.execution.SlotReport;
import dev.tagma.internal.execution.StateMachine;
import dev.tagma.internal.execution.Witness;
import dev.tagma.internal.link.Link;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.message.ToReplica;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.stage.Stage;
import dev.tagma.internal.state.LayeredState;
import dev.tagma.internal.state.Writes;
import java.util.List;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.Queue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.function.Function;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * The execution stage: it runs batches, rolls back those that the history has dropped, and answers
 * clients between them.
 */
final class Execution {
  /** The stages that follow. */
  interface Downstream {
    void executed(long slot, Digest history, List<Envelope> envelopes, SlotReport report);

    void checkpoint(long slot, Digest history, Writes writes);

    void rolledBack(long slot);

    /** Says that a client waits for a slot to be settled. */
    void ask(long slot);

    /** See {@link AbortAgreement.Effects#send}. */
    void send(ReplicaId to, AbortMessage message);

    /** Logs a record, and runs {@code then} on the ordering stage once it is on disk. */
    void log(AbortMessage record, Runnable then);

    void repeatFrom(long slot);

    void fetchState();
  }

  private final long epoch;
  private final Stage stage;
  private final long retainedSlots;
  private final Downstream downstream;
  private final Routes routes;
  private final ReplyMark mark;
  private final AbortAgreement aborts;
  private final SlotQueue slots;
  private final ReadQueue reads;

  /**
   * All are read after each stretch. One at a time, they would be stale in a slot of slow calls.
   */
  private final Queue<Runnable> abortMessages = new LinkedBlockingQueue<>();

  private final Supplier<ToClient.UsigState> usigState;
  private final Monitor monitor;
  private final Function<Snapshot, Machine> machines;

  /** The operation that execution waits at, for other stages to read. */
  private volatile @Nullable Stop unfinished;

  /** Null while the state is being fetched. */
  private @Nullable Machine machine;

  private Snapshot stored;
  private Snapshot latest;
  private int fetchedPercent;
  private long differedAt;
  private long rollbacks;
  private long view;
  private boolean active;

  /**
   * The end of the log at the last start, fetch or new view. The replica may have replied for any
   * slot up to it before, so an answer from an earlier state could be stale.
   */
  private long readableFrom;

  private final BatchClock clock;

  /**
   * The last slot of this view's history that the protocol was asked about. It covers all before
   * it.
   */
  private long asked;

  Execution(
      Keyring keyring,
      ReplicaId self,
      Service service,
      Environment environment,
      Recovered recovered,
      Downstream downstream) {
    this.downstream = downstream;
    Cluster cluster = keyring.cluster();
    epoch = cluster.epoch();
    stage = environment.stages().apply("execute");
    retainedSlots = (long) LogKeeper.RETAINED_WINDOWS * cluster.cadence().window();
    routes = new Routes(cluster);
    Callbacks callbacks = new Callbacks();
    mark = new ReplyMark(environment.replyMark(), recovered.ledger().end());
    aborts =
        new AbortAgreement(self, keyring, recovered.aborts(), mark, environment.clock(), callbacks);
    slots = new SlotQueue(cluster, environment, stage, aborts, mark, callbacks);
    reads = new ReadQueue(cluster, environment, stage, routes, callbacks);
    usigState = environment.usigState();
    clock = environment.batchClock();

    monitor = environment.monitor();
    machines = checkpoint -> cluster.isWitness(self)
        ? new Witness(checkpoint, routes)
        : new StateMachine(
            cluster,
            service,
            new LayeredState(environment.store()),
            checkpoint,
            routes,
            new Parallelism(environment.workers(), slots, environment.monitor()::onRanAhead),
            environment.clock());
    stored = recovered.state().snapshot();
    latest = stored;
    if (recovered.hasState()) {
      resume(stored, recovered.ledger().end());
    }
  }

  /**
   * Leaves the store alone until {@link #resume}, and returns the writes that are in no checkpoint.
   */
  Writes suspend() {
    Writes rest = machine == null ? new Writes() : machine.close();
    machine = null;
    fetchedPercent = 0;
    slots.reset(null);
    unfinished = null;
    asked = 0;
    // The fetched history need not be the one that the kept replies came from.
    routes.rollBackTo(0);
    reads.refuseAll();
    return rest;
  }

  void resume(Snapshot checkpoint, long logEnd) {
    machine = machines.apply(checkpoint);
    slots.reset(machine);
    reportTime();
    aborts.onStable(checkpoint.slot());
    readableFrom = logEnd;
    stored = checkpoint;
    latest = checkpoint;
  }

  void enter(long newView, boolean isActive, long logEnd) {
    view = newView;
    active = isActive;
    asked = 0;
    readableFrom = logEnd;
    routes.enter(active ? view : routes.view());
    reads.refuseAll();
  }

  void assure(Assurance assurance) {
    routes.assure(assurance);
    reads.onCommitted(assurance.committed());
  }

  void detach(Link link) {
    routes.detach(link);
    reads.forget(link);
  }

  void onHashed(Snapshot checkpoint) {
    latest = checkpoint;
  }

  void onFetchedSoFar(int percent) {
    fetchedPercent = percent;
  }

  void onDiffered(long slot) {
    differedAt = slot;
  }

  Stage stage() {
    return stage;
  }

  Routes routes() {
    return routes;
  }

  void execute(long slot, Digest history, Supplier<Batch> batch) {
    slots.add(new Slot(slot, history, batch));
  }

  /** Undoes the slots after one, which the history has dropped. */
  void rollBackTo(long slot) {
    mark.lowerTo(slot);
    undoAfter(slot);
  }

  void undoAfter(long slot) {
    asked = 0;
    reads.refuseAll();
    if (slots.dropAbove(slot) && machine != null) {
      rollbacks++;
      machine.rollBackTo(slot);
      reportTime();
      routes.rollBackTo(slot);
      downstream.rolledBack(slot);
    }
    unfinished = aborts.stop().orElse(null);
  }

  void onStable(long slot) {
    aborts.onStable(slot);
  }

  /** Thread-safe. */
  void onAbortMessage(Principal sender, AbortMessage message, Runnable done) {
    abortMessages.add(() -> {
      aborts.receive(sender, message);
      done.run();
    });
    stage.post(sender, this::readAbortMessages);
  }

  private void readAbortMessages() {
    for (int left = abortMessages.size(); left > 0; left--) {
      abortMessages.remove().run();
    }
  }

  /** Tells an admin where execution has stopped. */
  void onAdminAsks(Link admin) {
    admin.send(new AdminMessage.StopReport(aborts.onAdminAsks()).encode());
    unfinished = aborts.stop().orElse(null);
  }

  void onAdminDecides(Link admin, AdminMessage.Decide decision) {
    Abort place = decision.abort();
    aborts.onAdminDecides(place, decision.approval(), decision.force());
    admin.send(new AdminMessage.Decided(aborts.certified(place.slot()).contains(place)).encode());
  }

  void onConnected(ReplicaId peer) {
    aborts.onConnected(peer);
  }

  /** Returns the operation that execution waits at, if it does. Thread-safe. */
  Optional<Stop> unfinished() {
    return Optional.ofNullable(unfinished);
  }

  /** Thread-safe. */
  boolean needsTicks() {
    return unfinished != null || reads.needsTicks();
  }

  /** Must be called at intervals while it {@link #needsTicks}. */
  void onTick() {
    dispatchReads();
    aborts.onTick();
    // A faulty primary may have given the others another slot, which only a view change resolves.
    aborts
        .stop()
        .map(stop -> stop.at().slot())
        .filter(slot -> slot > routes.assurance().settled())
        .ifPresent(downstream::ask);
  }

  void onStored(Snapshot checkpoint) {
    if (machine == null) {
      return;
    }
    stored = checkpoint;
    latest = latest.slot() < stored.slot() ? stored : latest;
    machine.onStored(checkpoint.slot());
    aborts.forgetUpTo(checkpoint.slot() - retainedSlots);
    slots.postRun();
  }

  /**
   * Answers a retry from the cache. Returns false if the envelope is not known to have been
   * executed.
   */
  boolean recall(Envelope envelope) {
    recall(envelope.header(), OptionalLong.empty())
        .ifPresent(outcome ->
            routes.repeat(envelope.header(), outcome, routes.wantsWhole(envelope.header())));
    return machine != null && machine.hasRun(envelope.header());
  }

  void ask(Link link, ToReplica.Ask ask) {
    Envelope.Header header =
        new Envelope.Header((ClientId) link.peer(), ask.session(), ask.first(), 0);
    recall(header, OptionalLong.of(ask.slot()))
        .ifPresent(outcome -> routes.repeat(header, outcome, ask.whole()));
    askAbout(ask.slot());
  }

  void read(Link link, ToReplica.Read read, Runnable done) {
    reads.add(link, read, slots.last(), done);
    dispatchReads();
  }

  void status(Link link) {
    link.send(new ToClient.Status(
            epoch,
            executed(),
            new Snapshot(stored.slot(), stored.history(), stored.root()),
            new Snapshot(latest.slot(), latest.history(), latest.root()),
            active,
            machine == null,
            machine == null ? fetchedPercent : 0,
            differedAt,
            rollbacks,
            usigState.get(),
            clock.read(),
            monitor.alarm(),
            unfinished().map(Stop::describe))
        .encode());
  }

  private void reportTime() {
    clock.onAgreed(requireNonNull(machine).time());
  }

  private void dispatchReads() {
    if (!slots.isInSlot() || !slots.canRun()) {
      reads.dispatch(executed().slot(), slots.canRun());
    }
  }

  private Position executed() {
    return machine == null
        ? new Position(view, stored.slot(), stored.history())
        : new Position(view, machine.slot(), machine.history());
  }

  private Optional<Machine.Outcome> recall(Envelope.Header header, OptionalLong slot) {
    Optional<Machine.Outcome> outcome =
        machine == null ? Optional.empty() : machine.recall(header, slot);
    outcome.ifPresent(found -> askAbout(found.slot()));
    return outcome;
  }

  private void askAbout(long slot) {
    if (machine != null
        && slot <= machine.slot()
        && slot > Math.max(asked, routes.assurance().settled())) {
      asked = slot;
      downstream.ask(slot);
    }
  }

  private final class Callbacks
      implements AbortAgreement.Effects, SlotQueue.Listener, ReadQueue.Source {
    @Override
    public void send(ReplicaId to, AbortMessage message) {
      downstream.send(to, message);
    }

    @Override
    public void log(AbortMessage record, Runnable then) {
      downstream.log(record, () -> stage.post(then));
    }

    @Override
    public boolean hasPassed(Abort place) {
      return machine != null && machine.hasPassed(place);
    }

    @Override
    public void resume() {
      unfinished = null;
      slots.postRun();
    }

    @Override
    public void repeatFrom(long slot) {
      downstream.repeatFrom(slot);
    }

    @Override
    public void fetchState() {
      downstream.fetchState();
    }

    @Override
    public void onExecuted(Slot slot, Batch batch, SlotReport report, Optional<Writes> checkpoint) {
      reportTime();
      downstream.executed(slot.number(), slot.history(), batch.envelopes(), report);
      checkpoint.ifPresent(writes -> downstream.checkpoint(slot.number(), slot.history(), writes));
    }

    @Override
    public void beforeStop() {
      readAbortMessages();
    }

    @Override
    public void onPause() {
      unfinished = aborts.stop().orElse(null);
      dispatchReads();
    }

    @Override
    public Optional<Position> readablePosition() {
      return Optional.of(executed())
          .filter(position -> machine != null
              && active
              && !slots.isInSlot()
              && position.slot() >= readableFrom
              && position.slot() <= routes.assurance().reach());
    }

    @Override
    public Machine.Reader reader() {
      return requireNonNull(machine).reader();
    }

    @Override
    public void askAbout(long slot) {
      Execution.this.askAbout(slot);
    }

    @Override
    public void dispatchSoon() {
      dispatchReads();
    }
  }
}
