package dev.tagma.internal.replica;

import dev.tagma.Bytes;
import dev.tagma.Service;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.Cluster;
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
import java.util.Optional;
import java.util.function.Supplier;

/** The execution stage: it runs committed batches, and answers clients between them. */
final class Execution {
  /** With this many checkpoints in memory, execution waits for the oldest to be stored. */
  private static final int PENDING_CHECKPOINTS = 2;

  /** The stages that follow. */
  interface Downstream {
    void executed(long slot);

    void checkpoint(Position position, Writes writes);
  }

  private record Slot(Position position, Supplier<Batch> batch) {}

  private final Cluster cluster;
  private final Stage stage;
  private final Downstream downstream;
  private final Routes routes = new Routes();
  private final LayeredState state;
  private final StateMachine machine;
  private final Deque<Slot> committed = new ArrayDeque<>();

  /**
   * The end of the log at the start. Before a restart this replica may have replied for any slot up
   * to it, so an answer from an earlier state could be stale.
   */
  private final long readableFrom;

  private Snapshot stored;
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
    readableFrom = recovered.ledger().end();
    state = new LayeredState(environment.store());
    machine = new StateMachine(cluster, service, state, stored, routes, environment.clock());
  }

  Stage stage() {
    return stage;
  }

  Routes routes() {
    return routes;
  }

  void onCommitted(Position position, Supplier<Batch> batch) {
    committed.add(new Slot(position, batch));
    if (!runIsPosted) {
      runNext();
    }
  }

  void onStored(Snapshot checkpoint) {
    stored = checkpoint;
    state.release();
    if (!runIsPosted) {
      runNext();
    }
  }

  /** Answers a retry from the cache. Returns false if the envelope has not been executed here. */
  boolean recall(Envelope envelope) {
    return machine.recall(envelope.header());
  }

  void read(Link link, ToReplica.Read read) {
    Bytes results = machine.executed().slot() < readableFrom
        ? Bytes.EMPTY
        : machine.answer((ClientId) link.peer(), read.queries());
    link.send(new ToClient.Answers(cluster.epoch(), read.round(), results).encode());
  }

  void status(Link link) {
    link.send(new ToClient.Status(cluster.epoch(), machine.executed(), stored.slot(), stored.root())
        .encode());
  }

  /** Runs one batch, and then lets the clients have their turns. */
  private void runNext() {
    runIsPosted = false;
    if (committed.isEmpty() || state.pendingCheckpoints() >= PENDING_CHECKPOINTS) {
      return;
    }
    Slot slot = committed.remove();
    Optional<Writes> checkpoint = machine.execute(slot.position(), slot.batch().get());
    downstream.executed(slot.position().slot());
    checkpoint.ifPresent(writes -> downstream.checkpoint(slot.position(), writes));
    if (!committed.isEmpty()) {
      runIsPosted = true;
      stage.post(this::runNext);
    }
  }
}
