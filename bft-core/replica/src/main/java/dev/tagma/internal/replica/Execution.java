package dev.tagma.internal.replica;

import static java.util.Objects.requireNonNull;

import dev.tagma.Bytes;
import dev.tagma.Service;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.Snapshot;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.execution.Machine;
import dev.tagma.internal.execution.Machine.Slot;
import dev.tagma.internal.execution.Parallelism;
import dev.tagma.internal.execution.StateMachine;
import dev.tagma.internal.execution.Witness;
import dev.tagma.internal.link.Link;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.message.Results;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.message.ToReplica;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.stage.Stage;
import dev.tagma.internal.stage.Workers;
import dev.tagma.internal.state.LayeredState;
import dev.tagma.internal.state.Writes;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.Set;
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
    void executed(long slot, Digest history, List<Digest> envelopes);

    void checkpoint(long slot, Digest history, Writes writes);

    void rolledBack(long slot);

    /** Says that a client waits for a slot to be settled. */
    void ask(long slot);
  }

  private final long epoch;
  private final Stage stage;
  private final Workers workers;
  private final Downstream downstream;
  private final Routes routes;
  private final boolean speculates;
  private final HeldAnswers answers = new HeldAnswers();
  private final Supplier<ToClient.UsigState> usigState;
  private final Monitor monitor;
  private final Function<Snapshot, Machine> machines;
  private final Deque<Slot> queue = new ArrayDeque<>();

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

  /**
   * The last slot of this view's history that the protocol was asked about. It covers all before
   * it.
   */
  private long asked;

  private boolean runIsPosted;

  Execution(
      Cluster cluster,
      ReplicaId self,
      Service service,
      Environment environment,
      Recovered recovered,
      Downstream downstream) {
    this.downstream = downstream;
    epoch = cluster.epoch();
    stage = environment.stages().apply("execute");
    workers = environment.workers();
    routes = new Routes(cluster);
    speculates = cluster.speculates();
    usigState = environment.usigState();
    monitor = environment.monitor();
    machines = checkpoint -> cluster.isWitness(self)
        ? new Witness(checkpoint, routes)
        : new StateMachine(
            cluster,
            service,
            new LayeredState(environment.store()),
            checkpoint,
            routes,
            new Parallelism(workers, queue, environment.monitor()::onRanAhead),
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
    queue.clear();
    asked = 0;
    // The fetched history need not be the one that the kept replies came from.
    routes.rollBackTo(0);
    answers.refuse();
    return rest;
  }

  void resume(Snapshot checkpoint, long logEnd) {
    machine = machines.apply(checkpoint);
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
    answers.refuse();
  }

  void assure(Assurance assurance) {
    routes.assure(assurance);
    answers.onCommitted(assurance.committed());
  }

  void detach(Link link) {
    routes.detach(link);
    answers.forget(link);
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
    queue.add(new Slot(slot, history, batch));
    if (runIsPosted) {
      return;
    }
    if (workers.areWorthwhile()) {
      // Behind the slots that have been handed over meanwhile, so that their commands can join in.
      runIsPosted = true;
      stage.post(this::runNext);
    } else {
      runNext();
    }
  }

  void rollBackTo(long slot) {
    queue.removeIf(waiting -> waiting.number() > slot);
    asked = 0;
    if (machine != null && machine.slot() > slot) {
      rollbacks++;
      machine.rollBackTo(slot);
      routes.rollBackTo(slot);
      answers.refuse();
      downstream.rolledBack(slot);
    }
  }

  void onStored(Snapshot checkpoint) {
    if (machine == null) {
      return;
    }
    stored = checkpoint;
    latest = latest.slot() < stored.slot() ? stored : latest;
    machine.onStored(checkpoint.slot());
    if (!runIsPosted) {
      runNext();
    }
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

  /** A read first lets all that waits run, so that replicas with one log answer at one position. */
  void read(Link link, ToReplica.Read read) {
    while (canRun()) {
      runOne();
    }
    Position position = executed();
    if (machine == null
        || !active
        || !queue.isEmpty()
        || position.slot() < readableFrom
        || position.slot() > routes.assurance().reach()) {
      link.send(refusal(read).encode());
      return;
    }
    byte[] answer = new ToClient.Answers(
            epoch,
            read.round(),
            position,
            routes.fit(link, machine.answer((ClientId) link.peer(), read.queries())))
        .encode();
    if (speculates || position.slot() <= routes.assurance().committed()) {
      link.send(answer);
    } else {
      answers.add(link, position.slot(), answer, refusal(read).encode());
      askAbout(position.slot());
    }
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
            monitor.alarm(),
            Optional.empty())
        .encode());
  }

  /** It names no real position, since a witness's position is its whole answer. */
  private ToClient.Answers refusal(ToReplica.Read read) {
    return new ToClient.Answers(
        epoch,
        read.round(),
        new Position(0, 0, Digest.of(Bytes.EMPTY)),
        Results.whole(Bytes.EMPTY));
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

  private boolean canRun() {
    return machine != null && !queue.isEmpty() && !machine.isFull();
  }

  /** Runs one batch, and then lets the clients have their turns. */
  private void runNext() {
    if (canRun()) {
      runOne();
    }
    runIsPosted = canRun();
    if (runIsPosted) {
      stage.post(this::runNext);
    }
  }

  private void runOne() {
    Slot slot = queue.remove();
    Batch batch = slot.batch().get();
    Optional<Writes> checkpoint = requireNonNull(machine).execute(slot.history(), batch);
    // Those go on ageing, or a primary could starve a client by always ordering it last.
    Set<Digest> passedOver = requireNonNull(machine).passedOver();
    downstream.executed(
        slot.number(),
        slot.history(),
        batch.envelopes().stream()
            .map(Envelope::digest)
            .filter(envelope -> !passedOver.contains(envelope))
            .toList());
    checkpoint.ifPresent(writes -> downstream.checkpoint(slot.number(), slot.history(), writes));
  }
}
