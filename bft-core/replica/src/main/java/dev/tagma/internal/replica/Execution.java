package dev.tagma.internal.replica;

import dev.tagma.Bytes;
import dev.tagma.Service;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.execution.StateMachine;
import dev.tagma.internal.link.Link;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.message.ToReplica;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.protocol.Snapshot;
import dev.tagma.internal.stage.Stage;
import dev.tagma.internal.state.LayeredState;
import dev.tagma.internal.state.Writes;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.Optional;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** The execution stage: it runs committed batches, and answers clients between them. */
final class Execution {
  /** With this many checkpoints in memory, execution waits for the oldest to be stored. */
  private static final int PENDING_CHECKPOINTS = 2;

  /** The stages that follow. */
  interface Downstream {
    void executed(long slot, List<Digest> envelopes);

    void checkpoint(Position position, Writes writes);
  }

  private record Slot(long number, Digest history, Supplier<Batch> batch) {}

  /** The state, and the machine that runs on it. */
  private record Live(LayeredState state, StateMachine machine) {}

  private final Cluster cluster;
  private final Stage stage;
  private final Downstream downstream;
  private final Routes routes = new Routes();
  private final Service service;
  private final Environment environment;
  private final Deque<Slot> committed = new ArrayDeque<>();

  /** Null while the state is being fetched. */
  private @Nullable Live live;

  /** What the status shows while the state is being fetched. */
  private Position executed;

  private Snapshot stored;
  private Snapshot latest;
  private long differedAt;
  private long view;
  private long activeView;
  private boolean active;

  /**
   * The end of the log at the last start, fetch or new view. The replica may have replied for any
   * slot up to it before, so an answer from an earlier state could be stale.
   */
  private long readableFrom;

  private boolean runIsPosted;

  Execution(
      Cluster cluster,
      Service service,
      Environment environment,
      Recovered recovered,
      Downstream downstream) {
    this.cluster = cluster;
    this.downstream = downstream;
    stage = environment.stages().apply("execute");
    stored = recovered.state().snapshot();
    latest = stored;
    executed = new Position(0, stored.slot(), stored.history());
    this.service = service;
    this.environment = environment;
    if (recovered.hasState()) {
      resume(stored, recovered.ledger().end());
    }
  }

  /**
   * Leaves the store alone until {@link #resume}, and returns the writes that are in no checkpoint.
   */
  Writes suspend() {
    Writes rest = live == null ? new Writes() : live.state().close();
    live = null;
    committed.clear();
    return rest;
  }

  void resume(Snapshot checkpoint, long logEnd) {
    LayeredState state = new LayeredState(environment.store());
    StateMachine machine =
        new StateMachine(cluster, service, state, checkpoint, routes, environment.clock());
    machine.enter(activeView);
    live = new Live(state, machine);
    readableFrom = logEnd;
    stored = checkpoint;
    latest = checkpoint;
    executed = machine.executed();
  }

  void enter(long newView, boolean isActive, long logEnd) {
    view = newView;
    active = isActive;
    readableFrom = logEnd;
    activeView = active ? view : activeView;
    if (live != null) {
      live.machine().enter(activeView);
    }
  }

  void onHashed(Snapshot checkpoint) {
    latest = checkpoint;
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

  void onCommitted(long slot, Digest history, Supplier<Batch> batch) {
    committed.add(new Slot(slot, history, batch));
    if (!runIsPosted) {
      runNext();
    }
  }

  void onStored(Snapshot checkpoint) {
    if (live == null) {
      return;
    }
    stored = checkpoint;
    live.state().release();
    if (!runIsPosted) {
      runNext();
    }
  }

  /** Answers a retry from the cache. Returns false if the envelope has not been executed here. */
  boolean recall(Envelope envelope) {
    return live != null && live.machine().recall(envelope.header());
  }

  void read(Link link, ToReplica.Read read) {
    Bytes results = live == null || !active || executed.slot() < readableFrom
        ? Bytes.EMPTY
        : live.machine().answer((ClientId) link.peer(), read.queries());
    link.send(new ToClient.Answers(cluster.epoch(), read.round(), results).encode());
  }

  void status(Link link) {
    link.send(new ToClient.Status(
            cluster.epoch(),
            new Position(view, executed.slot(), executed.history()),
            new ToClient.StateRoot(stored.slot(), stored.root()),
            new ToClient.StateRoot(latest.slot(), latest.root()),
            active,
            live == null,
            differedAt)
        .encode());
  }

  /** Runs one batch, and then lets the clients have their turns. */
  private void runNext() {
    runIsPosted = false;
    if (live == null
        || committed.isEmpty()
        || live.state().pendingCheckpoints() >= PENDING_CHECKPOINTS) {
      return;
    }
    Slot slot = committed.remove();
    Batch batch = slot.batch().get();
    executed = new Position(activeView, slot.number(), slot.history());
    Optional<Writes> checkpoint = live.machine().execute(executed, batch);
    downstream.executed(
        slot.number(), batch.envelopes().stream().map(Envelope::digest).toList());
    checkpoint.ifPresent(writes -> downstream.checkpoint(executed, writes));
    if (!committed.isEmpty()) {
      runIsPosted = true;
      stage.post(this::runNext);
    }
  }
}
