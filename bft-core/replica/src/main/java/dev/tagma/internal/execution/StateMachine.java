package dev.tagma.internal.execution;

import dev.tagma.Bytes;
import dev.tagma.Service;
import dev.tagma.internal.abort.Abort;
import dev.tagma.internal.abort.Stop;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.Snapshot;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.epoch.Change;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.message.Results;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.state.LayeredState;
import dev.tagma.internal.state.Platform;
import dev.tagma.internal.state.Writes;
import dev.tagma.internal.util.Clock;
import dev.tagma.internal.util.Warnings;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.Optional;
import java.util.OptionalLong;
import org.jspecify.annotations.Nullable;

/**
 * The deterministic part of a replica: what a batch does to the state, and what clients are told.
 * Given the same batches, every replica's gives the same replies, writes and checkpoints.
 */
public final class StateMachine implements Machine {
  /** With this many checkpoints in memory, execution waits for the oldest to be stored. */
  private static final int PENDING_CHECKPOINTS = 2;

  /** Where a slot left the machine, with the slots and bytes since the last checkpoint. */
  private record Mark(long slot, Digest history, long slots, long bytes) {}

  private final Cluster cluster;
  private final LayeredState state;
  private final Service service;
  private final Warnings warnings;
  private final SlotRun.Parts parts;
  private final Decrees decrees;

  private final Clients clients;
  private final Commands commands;
  /** A mark for each slot from the stored checkpoint on. */
  private final Deque<Mark> marks = new ArrayDeque<>();

  /** The slot that is under way, if one is. */
  private @Nullable SlotRun run;

  private SlotReport report = SlotReport.NONE;
  private long time;

  /** Whether the epoch has ended. Its later slots have no effect, reply or checkpoint. */
  private boolean closed;

  /** Starts from a state that is at a checkpoint. No result depends on the clock. */
  public StateMachine(
      Cluster cluster,
      Service service,
      LayeredState state,
      Snapshot checkpoint,
      Replies replies,
      Parallelism parallelism,
      Clock clock) {
    this.cluster = cluster;
    this.state = state;
    this.service = service;
    warnings = new Warnings(ServiceRunner.class, clock);
    clients = new Clients(cluster, state);
    commands = new Commands(
        service,
        state,
        cluster.rules(),
        parallelism,
        clock,
        task -> new Forecast(task, parallelism.queued().iterator(), clients));

    decrees = new Decrees(cluster, state);
    parts = new SlotRun.Parts(
        cluster.rules(),
        state,
        clients,
        commands,
        new ServiceRunner(service, state, commands, cluster.rules(), warnings),
        decrees,
        new Renewals(cluster, state, decrees),
        replies,
        clock);
    marks.add(new Mark(checkpoint.slot(), checkpoint.history(), 0, 0));
    reread();
  }

  @Override
  public long slot() {
    return marks.getLast().slot();
  }

  @Override
  public Digest history() {
    return marks.getLast().history();
  }

  @Override
  public long time() {
    return time;
  }

  @Override
  public boolean isFull() {
    return state.pendingCheckpoints() >= PENDING_CHECKPOINTS;
  }

  @Override
  public Optional<Writes> execute(Digest history, Batch batch, Directions directions) {
    report = SlotReport.NONE;
    Mark last = marks.getLast();
    Position position = new Position(0, last.slot() + 1, history);
    if (closed) {
      marks.add(new Mark(position.slot(), history, 0, 0));
      return Optional.empty();
    }
    if (run == null) {
      time = Math.max(time, batch.time());
      state.put(Platform.TIME, new Encoder().number(time).toBytes());
      run = new SlotRun(parts, position, batch, time);
    }
    if (!run.run(directions)) {
      return Optional.empty();
    }
    // Work counts, so that neither a replay nor a slow replica's backlog can be long.
    long workBytes = cluster.rules().countsAllWork() ? run.checkpointBytes() : 0;
    report = run.report();
    run = null;

    boolean decreed = decrees.takeCheckpoint();
    if (decreed) {
      decrees.ending().ifPresent(this::close);
      decrees.takeTime().ifPresent(this::setTimeBack);
    }
    long slots = last.slots() + 1;
    long bytes = last.bytes() + batch.size() + state.openBytes() + workBytes;
    state.seal(position.slot());
    boolean due = decreed
        || slots >= cluster.cadence().slots()
        || bytes >= cluster.cadence().bytes();
    marks.add(new Mark(position.slot(), history, due ? 0 : slots, due ? 0 : bytes));
    return due ? Optional.of(state.freeze()) : Optional.empty();
  }

  @Override
  public Optional<Stop> stop() {
    return run == null ? Optional.empty() : run.stop();
  }

  @Override
  public boolean hasPassed(Abort place) {
    return place.slot() < marks.getFirst().slot()
        || marks.stream()
            .anyMatch(mark -> mark.slot() == place.slot() && mark.history().equals(place.history()))
        || stop()
            .map(Stop::at)
            .filter(at -> at.isInSameSlot(place) && at.compareTo(place) > 0)
            .isPresent();
  }

  @Override
  public SlotReport report() {
    return report;
  }

  /** Sessions, replies and the time are in the state, so dropping its layers undoes them too. */
  @Override
  public void rollBackTo(long slot) {
    run = null;
    while (slot() > slot) {
      marks.removeLast();
    }
    state.rollBackTo(slot);
    clients.forget();
    commands.forget();
    decrees.forget();
    reread();
  }

  @Override
  public void onStored(long slot) {
    state.release();
    marks.removeIf(mark -> mark.slot() < slot);
  }

  @Override
  public boolean hasRun(Envelope.Header header) {
    return clients.sessions(header.client()).standing(header, slot()) == Sessions.Standing.DONE;
  }

  @Override
  public Optional<Outcome> recall(Envelope.Header header, OptionalLong slot) {
    return hasRun(header)
        ? clients.sessions(header.client()).reply(header).map(Sessions.CachedReply::outcome)
        : Optional.empty();
  }

  @Override
  public Reader reader() {
    if (closed) {
      // The next epoch may have gone on without this replica.
      return (client, queries, limit) -> Results.whole(Bytes.EMPTY);
    }
    return new OneRoundQueries(service, state, clients, cluster.rules(), warnings);
  }

  @Override
  public Writes close() {
    return state.close();
  }

  private void close(Change change) {
    closed = true;
    change.removed().forEach(clients::revoke);
  }

  /** What the platform has dated by the old time would otherwise wait for that to come again. */
  private void setTimeBack(long to) {
    if (to < time) {
      time = to;
      state.put(Platform.TIME, new Encoder().number(time).toBytes());
      cluster
          .clients()
          .keySet()
          .forEach(client -> clients.abortAllowance(client).delete());
      parts.renewals().onTimeSetBack(time);
    }
  }

  private void reread() {
    closed = decrees.ending().isPresent();
    Bytes stored = state.get(Platform.TIME);
    time = stored == null ? 0 : Decoder.decode(stored, Decoder::number);
  }
}
