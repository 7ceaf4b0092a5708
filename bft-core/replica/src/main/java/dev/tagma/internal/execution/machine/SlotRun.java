package dev.tagma.internal.execution.machine;

import static java.util.Objects.requireNonNull;

import dev.tagma.Bytes;
import dev.tagma.internal.abort.Abort;
import dev.tagma.internal.abort.StopPoint;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ExecutionRules;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.execution.CallTimeLimit;
import dev.tagma.internal.execution.SlotDirectives;
import dev.tagma.internal.execution.SlotExecutor;
import dev.tagma.internal.execution.SlotReport;
import dev.tagma.internal.execution.call.OperationTask;
import dev.tagma.internal.execution.call.WorkCosts;
import dev.tagma.internal.execution.parallel.CommandDispatcher;
import dev.tagma.internal.execution.reconfig.AdminCommandExecutor;
import dev.tagma.internal.execution.reconfig.RenewalTally;
import dev.tagma.internal.execution.session.AbortAllowance;
import dev.tagma.internal.execution.session.ClientRegistry;
import dev.tagma.internal.execution.session.ClientSessions;
import dev.tagma.internal.message.EncodedResults;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.message.Result;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.state.LayeredState;
import dev.tagma.internal.time.Clock;
import java.time.Instant;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * The execution of one slot's envelopes, in time slices. It can stop before any operation and
 * continue from there later, even on another thread, so all of its progress is kept in its fields.
 */
final class SlotRun {
  /** No further operation of the slot starts once the slot's writes total this many bytes. */
  private static final long MAX_SLOT_WRITE_BYTES = 64 << 20;

  /** A time slice ends after about this long, so that the execution stage can do its other work. */
  private static final long SLICE_MILLIS = 50;

  /** The parts of the state machine that the execution of a slot uses. */
  record Components(
      ExecutionRules rules,
      LayeredState state,
      ClientRegistry clients,
      CommandDispatcher dispatcher,
      ServiceRunner runner,
      AdminCommandExecutor adminCommands,
      RenewalTally renewalTally,
      SlotExecutor.ReplySink replies,
      Clock clock) {}

  /** One client's turn in this slot: what the client has used so far. */
  private static final class ClientTurn {
    final AbortAllowance allowance;
    long work;
    /** The size of the cached replies that this slot has sent to the client again. */
    long resentBytes;

    int operations;
    long micros;

    ClientTurn(AbortAllowance allowance) {
      this.allowance = allowance;
    }
  }

  /** An envelope whose operations are being run, with their results so far. */
  private static final class OpenEnvelope {
    final OperationTask.EnvelopeContext envelopeContext;
    final Encoder results = new Encoder();
    int resultCount;

    OpenEnvelope(OperationTask.EnvelopeContext envelopeContext) {
      this.envelopeContext = envelopeContext;
    }
  }

  private final Components components;
  private final Position position;
  private final Batch batch;
  private final long time;
  private final Map<ClientId, ClientTurn> turns = new HashMap<>();
  private final Set<Digest> skipped = new HashSet<>();
  private final Set<Digest> early = new HashSet<>();

  /** The index in the batch of the envelope that is being run, or that runs next. */
  private int envelopeIndex;

  private @Nullable OpenEnvelope openEnvelope;
  private @Nullable StopPoint stopPoint;
  /**
   * Whether this time slice has started an operation. A slice does not end for time or for a peer
   * before it has, so that the slot always makes progress.
   */
  private boolean sliceHasRunOperation;

  private long sliceEndMillis;
  private long chargedUntilMicros;
  private long deletedBytes;

  SlotRun(Components components, Position position, Batch batch, long time) {
    this.components = components;
    this.position = position;
    this.batch = batch;
    this.time = time;
  }

  /** Runs one time slice, and returns whether the slot is now finished. */
  boolean run(SlotDirectives directives) {
    stopPoint = null;
    sliceHasRunOperation = false;
    sliceEndMillis = directives.limit().timer().millis() + SLICE_MILLIS;
    chargedUntilMicros = components.clock.elapsedMicros();
    CallTimeLimit limit =
        directives.limit().prependTimeoutStep(() -> onTimeout(directives.limit()));
    for (; envelopeIndex < batch.envelopes().size(); envelopeIndex++) {
      if (!runEnvelope(directives, limit)) {
        return false;
      }
    }
    return true;
  }

  Optional<StopPoint> stopPoint() {
    return Optional.ofNullable(stopPoint);
  }

  /**
   * Returns how many bytes the clients' work in this slot counts as, towards the checkpoint
   * interval. Deleted values count too, since only a checkpoint frees their disk space.
   */
  long checkpointBytes() {
    return deletedBytes
        + turns.values().stream()
            .mapToLong(turn -> WorkCosts.checkpointBytes(turn.work))
            .sum();
  }

  SlotReport report() {
    Map<ClientId, SlotReport.Usage> usage = new HashMap<>();
    turns.forEach((client, turn) ->
        usage.put(client, new SlotReport.Usage(turn.operations, Math.max(0, turn.micros))));
    return new SlotReport(skipped, early, usage);
  }

  /**
   * Runs or continues the current envelope, and sends its reply if it has one. Returns false if
   * execution has stopped within the envelope.
   */
  private boolean runEnvelope(SlotDirectives directives, CallTimeLimit limit) {
    Envelope envelope = batch.envelopes().get(envelopeIndex);
    Envelope.Header header = envelope.header();
    Optional<ReplicaId> replica = header.client().replica();
    if (replica.isPresent()) {
      components.renewalTally.countVote(replica.get(), envelope, position.slot(), time);
      return true;
    }
    ClientSessions sessions = components.clients.sessions(header.client());
    ClientTurn turn = turns.computeIfAbsent(
        header.client(), client -> new ClientTurn(components.clients.abortAllowance(client)));
    SlotExecutor.EnvelopeOutcome outcome = null;
    switch (sessions.status(header, position.slot())) {
      case NEXT -> {
        OpenEnvelope running =
            openEnvelope == null ? new OpenEnvelope(envelopeContext(envelope)) : openEnvelope;
        openEnvelope = running;
        if (!runOperations(running, turn, directives, limit)) {
          chargeTime(turn);
          return false;
        }
        openEnvelope = null;
        outcome = finishEnvelope(running, sessions);
      }
      case EXECUTED -> outcome = cachedReply(header, sessions, turn);
      case EXPIRED ->
        outcome = new SlotExecutor.EnvelopeOutcome(
            position.slot(), position.history(), EncodedResults.whole(Bytes.EMPTY));
      case EARLY -> early.add(envelope.digest());
    }
    directives.beforeReply().accept(envelopeIndex);
    if (outcome != null) {
      components.replies.send(header, outcome);
    }
    chargeTime(turn);
    return true;
  }

  /**
   * Runs an envelope's remaining operations. Returns true if the envelope is finished, which
   * includes being cut short by a limit or an abort. Returns false if execution has stopped before
   * an operation, and must continue from there.
   */
  private boolean runOperations(
      OpenEnvelope running, ClientTurn turn, SlotDirectives directives, CallTimeLimit limit) {
    while (running.resultCount < running.envelopeContext.operations().size()
        && running.results.size() < Limits.REPLY_FULL_BYTES
        && turn.work < WorkCosts.TURN_LIMIT + (running.resultCount == 0 ? WorkCosts.GRACE : 0)
        && components.state.openBytes() < MAX_SLOT_WRITE_BYTES) {
      if (!directives.hasNoAbortsOrStops()) {
        if (applyAbort(running, turn, directives.agreedAborts())) {
          return true;
        }
        if (stopIfDirected(directives)) {
          return false;
        }
      }
      if (sliceHasRunOperation && limit.timer().millis() >= sliceEndMillis) {
        stopAt(Abort.Kind.DEFER, "its slot takes too long");
        return false;
      }
      sliceHasRunOperation = true;
      ServiceRunner.OperationOutcome outcome =
          run(new OperationTask(running.envelopeContext, running.resultCount), turn, limit);
      if (outcome.result() == null) {
        stopAt(Abort.Kind.FAIL, outcome.cause());
        return false;
      }
      addResult(outcome.result(), running, turn);
      deletedBytes += outcome.deletedBytes();
      turn.work += outcome.work() + (components.rules.countsAllWork() ? WorkCosts.OPERATION : 0);
    }
    return true;
  }

  private ServiceRunner.OperationOutcome run(
      OperationTask task, ClientTurn turn, CallTimeLimit limit) {
    return switch (task.operation().kind()) {
      case NOTHING -> ServiceRunner.OperationOutcome.withoutWork(Result.done(Bytes.EMPTY));
      case ADMIN_COMMAND, ADMIN_COMMAND_V2 ->
        new ServiceRunner.OperationOutcome(
            components.adminCommands.run(task.operation(), task.client(), position.slot(), time),
            components.adminCommands.endsTurn(task.client()) ? WorkCosts.WHOLE_TURN : 0,
            0,
            "");
      case COMMAND, QUERY -> {
        Result suspension = turn.allowance.suspensionResult(time);
        yield suspension == null
            ? components.runner.run(task, limit)
            : ServiceRunner.OperationOutcome.withoutWork(suspension);
      }
    };
  }

  /**
   * Applies an agreed abort of the next operation, if there is one, and returns whether there was.
   * A {@code FAIL} abort gives the operation an error as its result, and a {@code DEFER} abort
   * leaves it for the client to resend. Both end the client's turn.
   */
  private boolean applyAbort(OpenEnvelope running, ClientTurn turn, Set<Abort> agreedAborts) {
    if (!agreedAborts.contains(abortOfNextOperation(Abort.Kind.DEFER))) {
      Abort failure = abortOfNextOperation(Abort.Kind.FAIL);
      if (!agreedAborts.contains(failure)) {
        return false;
      }
      addResult(
          Result.failed("the replicas have aborted " + failure.describe(client())
              + ", because it passed the time limit (call-millis) or ended in an error of the JVM"),
          running,
          turn);
      if (components.rules.countsAllWork()) {
        turn.allowance.spend(time);
      }
    }
    turn.work += WorkCosts.WHOLE_TURN;
    return true;
  }

  /**
   * Stops before the next operation if the directives name it as a mandatory stop, or as a peer's
   * stop once this time slice has run an operation. Returns whether it stopped.
   */
  private boolean stopIfDirected(SlotDirectives directives) {
    for (Abort.Kind kind : Abort.Kind.values()) {
      if (directives.mandatoryStops().contains(abortOfNextOperation(kind))) {
        stopAt(kind, "this replica has told the others that it is stuck there");
        return true;
      }
    }
    if (sliceHasRunOperation
        && directives.peerStops().contains(abortOfNextOperation(Abort.Kind.DEFER))) {
      stopAt(Abort.Kind.DEFER, "its slot takes too long");
    }
    return stopPoint != null;
  }

  /**
   * Records where execution has stopped when a call exceeds the time limit. It runs on the thread
   * that takes over the stage. A timeout while asking for a footprint is no failure of the
   * operation, and only ends the time slice.
   */
  private void onTimeout(CallTimeLimit limit) {
    if (components.dispatcher.consumeFootprintTimeout()) {
      stopAt(Abort.Kind.DEFER, "its slot takes too long");
    } else {
      stopAt(Abort.Kind.FAIL, "it was still running after " + limit.millis() + " ms");
    }
    chargeTime(requireNonNull(turns.get(client())));
  }

  private static void addResult(Result result, OpenEnvelope running, ClientTurn turn) {
    running.results.value(result);
    running.resultCount++;
    turn.operations++;
  }

  /**
   * Records a finished envelope in its session, and returns its outcome. If none of its operations
   * ran, it reports the envelope as skipped, and returns null.
   */
  private SlotExecutor.@Nullable EnvelopeOutcome finishEnvelope(
      OpenEnvelope finished, ClientSessions sessions) {
    Envelope envelope = finished.envelopeContext.envelope();
    if (finished.resultCount == 0) {
      skipped.add(envelope.digest());
      return null;
    }
    ClientSessions.CachedReply reply = new ClientSessions.CachedReply(
        position.slot(), position.history(), finished.results.toBytes());
    sessions.record(envelope.header(), finished.resultCount, reply);
    return reply.outcome();
  }

  /**
   * Returns the cached outcome of an envelope that has been ordered again, or null if the client
   * has acknowledged it. It also returns null once this slot has resent
   * {@link Limits#REPLY_FULL_BYTES} to the client, so that many copies of a small envelope cannot
   * cause a flood of large replies.
   */
  private static SlotExecutor.@Nullable EnvelopeOutcome cachedReply(
      Envelope.Header header, ClientSessions sessions, ClientTurn turn) {
    Optional<ClientSessions.CachedReply> cached =
        turn.resentBytes < Limits.REPLY_FULL_BYTES ? sessions.reply(header) : Optional.empty();
    turn.resentBytes += cached.map(reply -> reply.results().size()).orElse(0);
    return cached.map(ClientSessions.CachedReply::outcome).orElse(null);
  }

  /**
   * Adds the time since the last charge to a client's turn, corrected for commands that ran in
   * parallel.
   */
  private void chargeTime(ClientTurn turn) {
    long now = components.clock.elapsedMicros();
    turn.micros += now - chargedUntilMicros + components.dispatcher.consumeCorrectionMicros();
    chargedUntilMicros = now;
  }

  private void stopAt(Abort.Kind kind, String cause) {
    stopPoint = new StopPoint(abortOfNextOperation(kind), client(), cause);
  }

  /** Returns the abort of the given kind that names the next operation. */
  private Abort abortOfNextOperation(Abort.Kind kind) {
    return new Abort(
        position.slot(),
        position.history(),
        envelopeIndex,
        requireNonNull(openEnvelope).resultCount,
        kind);
  }

  private ClientId client() {
    return batch.envelopes().get(envelopeIndex).header().client();
  }

  private OperationTask.EnvelopeContext envelopeContext(Envelope envelope) {
    return new OperationTask.EnvelopeContext(
        position,
        batch,
        envelopeIndex,
        envelope.operations(),
        components.clients.caller(client()),
        Instant.ofEpochMilli(time));
  }
}
