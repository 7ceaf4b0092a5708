package dev.tagma.internal.execution;

import static java.util.Objects.requireNonNull;

import dev.tagma.Bytes;
import dev.tagma.Caller;
import dev.tagma.Service;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.message.Operation;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.message.Result;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.protocol.Snapshot;
import dev.tagma.internal.state.Keyspace;
import dev.tagma.internal.state.LayeredState;
import dev.tagma.internal.state.Writes;
import dev.tagma.internal.util.Clock;
import java.time.Instant;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/**
 * The deterministic part of a replica: what a batch does to the state, and what clients are told.
 * Given the same batches, every replica's gives the same replies, writes and checkpoints.
 */
public final class StateMachine {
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

  private static final Bytes TIME = Keyspace.PLATFORM.key("time");

  /** Takes replies. */
  public interface Replies {
    void send(ClientId client, ToClient.Reply reply);
  }

  private final Cluster cluster;
  private final LayeredState state;
  private final ServiceRunner runner;
  private final Replies replies;
  private final Map<ClientId, Sessions> sessions = new HashMap<>();
  private Position executed;
  private long time;
  private long slotsSinceCheckpoint;
  private long bytesSinceCheckpoint;

  /** Starts from a state that is at a checkpoint. The clock serves only to limit warnings. */
  public StateMachine(
      Cluster cluster,
      Service service,
      LayeredState state,
      Snapshot checkpoint,
      Replies replies,
      Clock clock) {
    this.cluster = cluster;
    this.state = state;
    this.replies = replies;
    runner = new ServiceRunner(service, state, clock);
    executed = new Position(0, checkpoint.slot(), checkpoint.history());
    Bytes stored = state.get(TIME);
    time = stored == null ? 0 : Decoder.decode(stored, Decoder::number);
  }

  public Position executed() {
    return executed;
  }

  /** Sets the active view, which replies carry. */
  public void enter(long view) {
    executed = new Position(view, executed.slot(), executed.history());
  }

  /** Executes the next slot, and returns the writes of a checkpoint if one falls due there. */
  public Optional<Writes> execute(Position position, Batch batch) {
    executed = position;
    time = Math.max(time, batch.time());
    state.put(TIME, new Encoder().number(time).toBytes());
    Map<ClientId, Long> work = new HashMap<>();
    for (Envelope envelope : batch.envelopes()) {
      Envelope.Header header = envelope.header();
      Sessions own = sessionsOf(header.client());
      switch (own.standing(header, position.slot())) {
        case IN_TURN ->
          work.put(
              header.client(),
              run(envelope, own, batch.seed(), work.getOrDefault(header.client(), 0L)));
        case DONE -> own.reply(header).ifPresent(cached -> reply(header, cached));
        case EXPIRED ->
          reply(header, new Sessions.CachedReply(position.slot(), position.history(), Bytes.EMPTY));
        case EARLY -> {}
      }
    }
    slotsSinceCheckpoint++;
    bytesSinceCheckpoint += batch.size() + state.openBytes();
    state.seal(position.slot());
    if (slotsSinceCheckpoint < cluster.cadence().slots()
        && bytesSinceCheckpoint < cluster.cadence().bytes()) {
      return Optional.empty();
    }
    slotsSinceCheckpoint = 0;
    bytesSinceCheckpoint = 0;
    return Optional.of(state.freeze());
  }

  /** Answers a retry from the cache. Returns false if the envelope has not been executed here. */
  public boolean recall(Envelope.Header header) {
    Sessions own = sessionsOf(header.client());
    if (own.standing(header, executed.slot()) != Sessions.Standing.DONE) {
      return false;
    }
    own.reply(header).ifPresent(cached -> reply(header, cached));
    return true;
  }

  /**
   * Returns the encoded results of as many of the queries, from the first on, as need no ordering.
   */
  public Bytes answer(ClientId client, List<Bytes> queries) {
    Caller caller = caller(client);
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
    return results.toBytes();
  }

  /** Runs an envelope that is in turn, and returns its client's work in this batch so far. */
  private long run(Envelope envelope, Sessions own, Bytes batchSeed, long earlierWork) {
    long origin = runner.work() - earlierWork;
    Caller caller = caller(envelope.header().client());
    Instant now = Instant.ofEpochMilli(time);
    Encoder results = new Encoder();
    int done = 0;
    for (Operation operation : envelope.operations()) {
      if (results.size() >= Limits.REPLY_FULL_BYTES
          || runner.work() - origin >= CLIENT_WORK_BYTES + (done == 0 ? GRACE_BYTES : 0)
          || state.openBytes() >= BATCH_WRITE_BYTES) {
        break;
      }
      int index = done++;
      results.value(runner.run(
          operation,
          caller,
          now,
          () -> new Encoder()
              .raw(batchSeed)
              .value(envelope.digest())
              .number(index)
              .toBytes()));
    }
    if (done > 0) {
      Sessions.CachedReply reply =
          new Sessions.CachedReply(executed.slot(), executed.history(), results.toBytes());
      own.record(envelope.header(), done, reply);
      reply(envelope.header(), reply);
    }
    return runner.work() - origin;
  }

  private void reply(Envelope.Header header, Sessions.CachedReply cached) {
    Position position = new Position(executed.view(), cached.slot(), cached.history());
    replies.send(
        header.client(),
        new ToClient.Reply(
            cluster.epoch(), position, header.session(), header.first(), cached.results()));
  }

  private Sessions sessionsOf(ClientId client) {
    return sessions.computeIfAbsent(client, unused -> new Sessions(state, client));
  }

  private Caller caller(ClientId client) {
    return new Caller(
        client.name(), requireNonNull(cluster.clients().get(client)).role());
  }
}
