package dev.tagma.internal.client;

import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.message.Operation;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.function.Predicate;

/**
 * A command, query or control operation that a client has been asked to run, with its deadline and
 * progress. A subclass receives the outcome.
 */
public abstract class Call {
  private final Operation operation;
  /** When the call fails if it has no result yet, on the scale of {@code Clock.elapsedMillis}. */
  private long deadline;
  /**
   * Whether the call may be sent as a one-round read. This is true for a query until a one-round
   * read has failed to answer it.
   */
  private boolean mayTakeOneRound;

  private boolean sent;
  private boolean finished;

  protected Call(Operation operation) {
    this.operation = operation;
    mayTakeOneRound = isQuery();
  }

  /**
   * Receives the call's outcome. It is called exactly once, on the thread that runs the
   * {@link ClientCore}, and must not call back into that object.
   */
  protected abstract void onOutcome(CallOutcome outcome);

  public final Operation operation() {
    return operation;
  }

  final boolean isQuery() {
    return operation.kind() == Operation.Kind.QUERY;
  }

  final boolean mayTakeOneRound() {
    return mayTakeOneRound;
  }

  final void requireOrdering() {
    mayTakeOneRound = false;
  }

  /** Records that the call is in a signed envelope, and so can no longer be withdrawn. */
  final void markSent() {
    sent = true;
  }

  final long deadline() {
    return deadline;
  }

  final void setDeadline(long deadline) {
    this.deadline = deadline;
  }

  final boolean isFinished() {
    return finished;
  }

  /** Delivers the outcome, unless the call already has one. */
  final void finish(CallOutcome outcome) {
    if (!finished) {
      finished = true;
      onOutcome(outcome);
    }
  }

  /**
   * Ends a call that will get no result. The outcome of a command that was sent is unknown. A call
   * that was never sent counts as not executed, and so does every query, since a query has no
   * effect.
   */
  final void abandon(String reason, List<ReplicaId> silent) {
    finish(
        sent && !isQuery()
            ? new CallOutcome.Unknown(reason, silent)
            : new CallOutcome.NotExecuted(reason, silent, false));
  }

  /**
   * An empty operation that opens a session, or checks that the session is still open. Nobody waits
   * for its outcome.
   */
  static final class SessionProbe extends Call {
    SessionProbe() {
      super(Operation.NOTHING);
    }

    @Override
    protected void onOutcome(CallOutcome outcome) {}
  }

  /**
   * Removes and returns as many calls from the head of {@code waiting} as fit in one message. It
   * stops at the first call for which {@code qualifies} is false.
   */
  static List<Call> takeForOneMessage(Deque<Call> waiting, Predicate<Call> qualifies) {
    List<Call> calls = new ArrayList<>();
    long bytes = 0;
    while (!waiting.isEmpty()
        && calls.size() < Limits.ENVELOPE_OPERATIONS
        && qualifies.test(waiting.element())) {
      bytes += waiting.element().operation.payload().size();
      if (bytes > Limits.PAYLOAD_BYTES) {
        break;
      }
      calls.add(waiting.remove());
    }
    return calls;
  }
}
