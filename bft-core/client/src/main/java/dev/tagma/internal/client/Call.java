package dev.tagma.internal.client;

import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.message.Operation;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.function.Predicate;

/** An operation that someone waits for. */
public abstract class Call {
  private final Operation operation;
  private long deadline;
  private boolean mayTakeOneRound;
  private boolean sent;
  private boolean finished;

  protected Call(Operation operation) {
    this.operation = operation;
    mayTakeOneRound = isQuery();
  }

  /** Is called exactly once, on the core's thread, and must not call the core. */
  protected abstract void onOutcome(Outcome outcome);

  public final Operation operation() {
    return operation;
  }

  final boolean isQuery() {
    return operation.kind() == Operation.Kind.QUERY;
  }

  final boolean mayTakeOneRound() {
    return mayTakeOneRound;
  }

  final void mustBeOrdered() {
    mayTakeOneRound = false;
  }

  /** Notes that the call is in a signed envelope, and so can no longer be withdrawn. */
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

  final void finish(Outcome outcome) {
    if (!finished) {
      finished = true;
      onOutcome(outcome);
    }
  }

  /** Ends a call that will get no result. A query has no effect, whether it was sent or not. */
  final void abandon(String reason, List<ReplicaId> silent) {
    finish(
        sent && !isQuery()
            ? new Outcome.Unknown(reason, silent)
            : new Outcome.NotExecuted(reason, silent, false));
  }

  /** A call of the session's own, which nobody waits for. */
  static final class Probe extends Call {
    Probe() {
      super(Operation.NOTHING);
    }

    @Override
    protected void onOutcome(Outcome outcome) {}
  }

  /** Takes from the head of a queue as many calls as one message can carry, while they qualify. */
  static List<Call> takeMessage(Deque<Call> waiting, Predicate<Call> qualifies) {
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
