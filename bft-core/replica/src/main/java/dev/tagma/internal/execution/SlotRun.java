package dev.tagma.internal.execution;

import static java.util.Objects.requireNonNull;

import dev.tagma.Bytes;
import dev.tagma.internal.abort.Abort;
import dev.tagma.internal.abort.Stop;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ExecutionRules;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.message.Result;
import dev.tagma.internal.message.Results;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.state.LayeredState;
import dev.tagma.internal.util.Clock;
import java.time.Instant;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * The execution of one slot's envelopes. It can stop before any operation and go on from there,
 * also on another thread, so all of its progress is in its fields.
 */
final class SlotRun {
  /** A batch runs no further operation once its layer is this large. */
  private static final long BATCH_WRITE_BYTES = 64 << 20;

  /** It stops after about this long, so that the stage can do its other work. */
  private static final long STRETCH_MILLIS = 50;

  /** What it needs of its machine. */
  record Parts(
      ExecutionRules rules,
      LayeredState state,
      Clients clients,
      Commands commands,
      ServiceRunner runner,
      Decrees decrees,
      Renewals renewals,
      Machine.Replies replies,
      Clock clock) {}

  /** What one client has used in this slot. */
  private static final class Turn {
    final AbortAllowance allowance;
    long work;
    long resentBytes;
    int operations;
    long micros;

    Turn(AbortAllowance allowance) {
      this.allowance = allowance;
    }
  }

  /** An envelope whose operations are being run. */
  private static final class Open {
    final Task.Parcel parcel;
    final Encoder results = new Encoder();
    int done;

    Open(Task.Parcel parcel) {
      this.parcel = parcel;
    }
  }

  private final Parts parts;
  private final Position position;
  private final Batch batch;
  private final long time;
  private final Map<ClientId, Turn> turns = new HashMap<>();
  private final Set<Digest> passedOver = new HashSet<>();
  private final Set<Digest> early = new HashSet<>();

  /** The index of the envelope that is next, or open. */
  private int index;

  private @Nullable Open open;
  private @Nullable Stop stop;
  private boolean stretchHasRun;
  private long stretchEnd;
  private long chargedUntil;

  SlotRun(Parts parts, Position position, Batch batch, long time) {
    this.parts = parts;
    this.position = position;
    this.batch = batch;
    this.time = time;
  }

  /** Runs one stretch, and returns whether that has finished the slot. */
  boolean run(Directions directions) {
    stop = null;
    stretchHasRun = false;
    stretchEnd = directions.limit().timer().millis() + STRETCH_MILLIS;
    chargedUntil = parts.clock.elapsedMicros();
    CallLimit limit = directions.limit().afterTimeoutFirst(() -> onTimeout(directions.limit()));
    for (; index < batch.envelopes().size(); index++) {
      if (!runEnvelope(directions, limit)) {
        return false;
      }
    }
    return true;
  }

  Optional<Stop> stop() {
    return Optional.ofNullable(stop);
  }

  /** Returns what the clients' work counts for towards the next checkpoint. */
  long checkpointBytes() {
    return turns.values().stream()
        .mapToLong(turn -> Work.checkpointBytes(turn.work))
        .sum();
  }

  SlotReport report() {
    Map<ClientId, SlotReport.Usage> usage = new HashMap<>();
    turns.forEach((client, turn) ->
        usage.put(client, new SlotReport.Usage(turn.operations, Math.max(0, turn.micros))));
    return new SlotReport(passedOver, early, usage);
  }

  private boolean runEnvelope(Directions directions, CallLimit limit) {
    Envelope envelope = batch.envelopes().get(index);
    Envelope.Header header = envelope.header();
    Optional<ReplicaId> replica = header.client().replica();
    if (replica.isPresent()) {
      parts.renewals.run(replica.get(), envelope, position.slot(), time);
      return true;
    }
    Sessions own = parts.clients.sessions(header.client());
    Turn turn = turns.computeIfAbsent(
        header.client(), client -> new Turn(parts.clients.abortAllowance(client)));
    Machine.Outcome outcome = null;
    switch (own.standing(header, position.slot())) {
      case IN_TURN -> {
        Open running = open == null ? new Open(parcel(envelope)) : open;
        open = running;
        if (!runOperations(running, turn, directions, limit)) {
          charge(turn);
          return false;
        }
        open = null;
        outcome = record(running, own);
      }
      case DONE -> outcome = cachedReply(header, own, turn);
      case EXPIRED ->
        outcome =
            new Machine.Outcome(position.slot(), position.history(), Results.whole(Bytes.EMPTY));
      case EARLY -> early.add(envelope.digest());
    }
    directions.beforeReply().accept(index);
    if (outcome != null) {
      parts.replies.send(header, outcome);
    }
    charge(turn);
    return true;
  }

  /** Returns false if it has stopped, and true if it has run all that the limits allow. */
  private boolean runOperations(Open running, Turn turn, Directions directions, CallLimit limit) {
    while (running.done < running.parcel.operations().size()
        && running.results.size() < Limits.REPLY_FULL_BYTES
        && turn.work < Work.TURN + (running.done == 0 ? Work.GRACE : 0)
        && parts.state.openBytes() < BATCH_WRITE_BYTES) {
      if (!directions.namesNoPlace()) {
        if (applyAbort(running, turn, directions.certified())) {
          return true;
        }
        if (stopsAtNamedPlace(directions)) {
          return false;
        }
      }
      if (stretchHasRun && limit.timer().millis() >= stretchEnd) {
        stopAt(Abort.Kind.DEFER, "its slot takes too long");
        return false;
      }
      stretchHasRun = true;
      ServiceRunner.Ran ran = run(new Task(running.parcel, running.done), turn, limit);
      if (ran.result() == null) {
        stopAt(Abort.Kind.FAIL, ran.cause());
        return false;
      }
      add(ran.result(), running, turn);
      turn.work += ran.work() + (parts.rules.countsAllWork() ? Work.OPERATION : 0);
    }
    return true;
  }

  private ServiceRunner.Ran run(Task task, Turn turn, CallLimit limit) {
    return switch (task.operation().kind()) {
      case NOTHING -> ServiceRunner.Ran.free(Result.done(Bytes.EMPTY));
      case DECREE ->
        ServiceRunner.Ran.free(parts.decrees.run(task.payload(), task.caller(), position.slot()));
      case COMMAND, QUERY -> {
        Result refusal = turn.allowance.refusal(time);
        yield refusal == null ? parts.runner.run(task, limit) : ServiceRunner.Ran.free(refusal);
      }
    };
  }

  /** Returns whether an abort of the next operation has ended the client's turn. */
  private boolean applyAbort(Open running, Turn turn, Set<Abort> certified) {
    if (!certified.contains(place(Abort.Kind.DEFER))) {
      Abort failure = place(Abort.Kind.FAIL);
      if (!certified.contains(failure)) {
        return false;
      }
      add(
          Result.failed("the replicas have aborted " + failure.describe(client())
              + ", because it passed the time limit (call-millis) or ended in an error of the JVM"),
          running,
          turn);
      if (parts.rules.countsAllWork()) {
        turn.allowance.spend(time);
      }
    }
    turn.work += Work.WHOLE_TURN;
    return true;
  }

  private boolean stopsAtNamedPlace(Directions directions) {
    for (Abort.Kind kind : Abort.Kind.values()) {
      if (directions.binding().contains(place(kind))) {
        stopAt(kind, "this replica has told the others that it stops there");
        return true;
      }
    }
    if (stretchHasRun && directions.pauses().contains(place(Abort.Kind.DEFER))) {
      stopAt(Abort.Kind.DEFER, "its slot takes too long");
    }
    return stop != null;
  }

  private void onTimeout(CallLimit limit) {
    if (parts.commands.takeFootprintTimeout()) {
      stopAt(Abort.Kind.DEFER, "its slot takes too long");
    } else {
      stopAt(Abort.Kind.FAIL, "it was still running after " + limit.millis() + " ms");
    }
    charge(requireNonNull(turns.get(client())));
  }

  private static void add(Result result, Open running, Turn turn) {
    running.results.value(result);
    running.done++;
    turn.operations++;
  }

  /** Caches an envelope's reply and returns it, unless none of its operations has run. */
  private Machine.@Nullable Outcome record(Open ran, Sessions own) {
    Envelope envelope = ran.parcel.envelope();
    if (ran.done == 0) {
      passedOver.add(envelope.digest());
      return null;
    }
    Sessions.CachedReply reply =
        new Sessions.CachedReply(position.slot(), position.history(), ran.results.toBytes());
    own.record(envelope.header(), ran.done, reply);
    return reply.outcome();
  }

  /**
   * Returns the reply to a copy of an envelope, unless this slot has resent its client much
   * already.
   */
  private static Machine.@Nullable Outcome cachedReply(
      Envelope.Header header, Sessions own, Turn turn) {
    Optional<Sessions.CachedReply> cached =
        turn.resentBytes < Limits.REPLY_FULL_BYTES ? own.reply(header) : Optional.empty();
    turn.resentBytes += cached.map(reply -> reply.results().size()).orElse(0);
    return cached.map(Sessions.CachedReply::outcome).orElse(null);
  }

  /** Charges a client for the time since the last charge. */
  private void charge(Turn turn) {
    long now = parts.clock.elapsedMicros();
    turn.micros += now - chargedUntil + parts.commands.takeCorrectionMicros();
    chargedUntil = now;
  }

  private void stopAt(Abort.Kind kind, String cause) {
    stop = new Stop(place(kind), client(), cause);
  }

  private Abort place(Abort.Kind kind) {
    return new Abort(position.slot(), position.history(), index, requireNonNull(open).done, kind);
  }

  private ClientId client() {
    return batch.envelopes().get(index).header().client();
  }

  private Task.Parcel parcel(Envelope envelope) {
    return new Task.Parcel(
        position,
        batch,
        index,
        envelope.operations(),
        parts.clients.caller(client()),
        Instant.ofEpochMilli(time));
  }
}
