package dev.tagma.internal.execution;

import dev.tagma.Bytes;
import dev.tagma.Caller;
import dev.tagma.Service;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.Snapshot;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.epoch.Change;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.message.Operation;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.message.Result;
import dev.tagma.internal.message.Results;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.state.LayeredState;
import dev.tagma.internal.state.Platform;
import dev.tagma.internal.state.Writes;
import dev.tagma.internal.util.Clock;
import java.time.Instant;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.Set;

/**
 * The deterministic part of a replica: what a batch does to the state, and what clients are told.
 * Given the same batches, every replica's gives the same replies, writes and checkpoints.
 */
public final class StateMachine implements Machine {
  /** With this many checkpoints in memory, execution waits for the oldest to be stored. */
  private static final int PENDING_CHECKPOINTS = 2;
  /**
   * What one client's operations may read, write and return in a batch or a one-round read, before
   * others have their turn. The client resends what was left out.
   */
  static final long CLIENT_WORK_BYTES = 24 << 20;

  /**
   * Up to this far past its work, a client's envelope runs one operation, whose reply says to
   * resend.
   */
  private static final long GRACE_BYTES = 4 << 20;

  /** A batch runs no further operation once its layer is this large. */
  private static final long BATCH_WRITE_BYTES = 64 << 20;

  /** Where a slot left the machine, with the slots and bytes since the last checkpoint. */
  private record Mark(long slot, Digest history, long slots, long bytes) {}

  private final Cluster cluster;
  private final LayeredState state;
  private final ServiceRunner runner;
  private final Decrees decrees;
  private final Renewals renewals;
  private final Replies replies;
  private final Clients clients;
  private final Commands commands;
  /** A mark for each slot from the stored checkpoint on. */
  private final Deque<Mark> marks = new ArrayDeque<>();

  private final Set<Digest> passedOver = new HashSet<>();
  private long time;

  /** Whether the epoch has ended. Its later slots have no effect, reply or checkpoint. */
  private boolean closed;

  /** Starts from a state that is at a checkpoint. The clock serves only to limit warnings. */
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
    this.replies = replies;
    clients = new Clients(cluster, state);
    commands = new Commands(
        service,
        state,
        parallelism,
        task -> new Forecast(task, parallelism.queued().iterator(), clients));
    runner = new ServiceRunner(service, state, commands, clock);
    decrees = new Decrees(cluster, state);
    renewals = new Renewals(cluster, state, decrees);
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
  public boolean isFull() {
    return state.pendingCheckpoints() >= PENDING_CHECKPOINTS;
  }

  @Override
  public Optional<Writes> execute(Digest history, Batch batch) {
    passedOver.clear();
    Mark last = marks.getLast();
    Position position = new Position(0, last.slot() + 1, history);
    if (closed) {
      marks.add(new Mark(position.slot(), history, 0, 0));
      return Optional.empty();
    }
    time = Math.max(time, batch.time());
    state.put(Platform.TIME, new Encoder().number(time).toBytes());
    Map<ClientId, Long> work = new HashMap<>();
    Map<ClientId, Long> resent = new HashMap<>();
    for (int i = 0; i < batch.envelopes().size(); i++) {
      Envelope envelope = batch.envelopes().get(i);
      Envelope.Header header = envelope.header();
      Optional<ReplicaId> replica = header.client().replica();
      if (replica.isPresent()) {
        renewals.run(replica.get(), envelope, position.slot(), time);
        continue;
      }
      Sessions own = clients.sessions(header.client());
      switch (own.standing(header, position.slot())) {
        case IN_TURN ->
          work.put(
              header.client(),
              run(parcel(position, batch, i), own, work.getOrDefault(header.client(), 0L)));
        case DONE ->
          resent.put(
              header.client(), resend(header, own, resent.getOrDefault(header.client(), 0L)));
        case EXPIRED ->
          replies.send(header, new Outcome(position.slot(), history, Results.whole(Bytes.EMPTY)));
        case EARLY -> {}
      }
    }
    boolean decreed = decrees.takeCheckpoint();
    if (decreed) {
      decrees.ending().ifPresent(this::close);
    }
    long slots = last.slots() + 1;
    long bytes = last.bytes() + batch.size() + state.openBytes();
    state.seal(position.slot());
    boolean due = decreed
        || slots >= cluster.cadence().slots()
        || bytes >= cluster.cadence().bytes();
    marks.add(new Mark(position.slot(), history, due ? 0 : slots, due ? 0 : bytes));
    return due ? Optional.of(state.freeze()) : Optional.empty();
  }

  @Override
  public Set<Digest> passedOver() {
    return Set.copyOf(passedOver);
  }

  /** Sessions, replies and the time are in the state, so dropping its layers undoes them too. */
  @Override
  public void rollBackTo(long slot) {
    while (slot() > slot) {
      marks.removeLast();
    }
    state.rollBackTo(slot);
    clients.forget();
    commands.forget();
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
  public Results answer(ClientId client, List<Bytes> queries) {
    if (closed) {
      // The next epoch may have gone on without this replica.
      return Results.whole(Bytes.EMPTY);
    }
    Caller caller = clients.caller(client);
    Encoder results = new Encoder();
    long workLimit = runner.work() + CLIENT_WORK_BYTES;
    for (Bytes query : queries) {
      boolean room = results.size() < Limits.REPLY_FULL_BYTES && runner.work() < workLimit;
      Result result = room ? runner.queryUnordered(query, caller) : null;
      if (result == null) {
        break;
      }
      results.value(result);
    }
    return Results.whole(results.toBytes());
  }

  @Override
  public Writes close() {
    return state.close();
  }

  /**
   * Answers a copy of an envelope, unless this batch has resent its client much already. Returns
   * the bytes so far.
   */
  private long resend(Envelope.Header header, Sessions own, long earlierBytes) {
    Optional<Sessions.CachedReply> cached =
        earlierBytes < Limits.REPLY_FULL_BYTES ? own.reply(header) : Optional.empty();
    cached.ifPresent(reply -> replies.send(header, reply.outcome()));
    return earlierBytes + cached.map(reply -> reply.results().size()).orElse(0);
  }

  private void close(Change change) {
    closed = true;
    change.removed().forEach(revoked -> clients.sessions(revoked).evictAll());
  }

  private void reread() {
    closed = decrees.ending().isPresent();
    Bytes stored = state.get(Platform.TIME);
    time = stored == null ? 0 : Decoder.decode(stored, Decoder::number);
  }

  private Task.Parcel parcel(Position position, Batch batch, int index) {
    Envelope envelope = batch.envelopes().get(index);
    return new Task.Parcel(
        position,
        batch,
        index,
        envelope.operations(),
        clients.caller(envelope.header().client()),
        Instant.ofEpochMilli(time));
  }

  /** Runs an envelope that is in turn, and returns its client's work in this batch so far. */
  private long run(Task.Parcel parcel, Sessions own, long earlierWork) {
    long origin = runner.work() - earlierWork;
    Envelope envelope = parcel.envelope();
    Position position = parcel.position();
    Encoder results = new Encoder();
    int done = 0;
    for (Operation operation : parcel.operations()) {
      if (results.size() >= Limits.REPLY_FULL_BYTES
          || runner.work() - origin >= CLIENT_WORK_BYTES + (done == 0 ? GRACE_BYTES : 0)
          || state.openBytes() >= BATCH_WRITE_BYTES) {
        break;
      }
      results.value(
          operation.kind() == Operation.Kind.DECREE
              ? decrees.run(operation.payload(), parcel.caller(), position.slot())
              : runner.run(new Task(parcel, done)));
      done++;
    }
    if (done > 0) {
      Sessions.CachedReply reply =
          new Sessions.CachedReply(position.slot(), position.history(), results.toBytes());
      own.record(envelope.header(), done, reply);
      replies.send(envelope.header(), reply.outcome());
    } else {
      passedOver.add(envelope.digest());
    }
    return runner.work() - origin;
  }
}
