package dev.tagma.internal.execution.machine;

import dev.tagma.Bytes;
import dev.tagma.Caller;
import dev.tagma.Service;
import dev.tagma.State;
import dev.tagma.internal.cluster.ExecutionRules;
import dev.tagma.internal.execution.CallTimeLimit;
import dev.tagma.internal.execution.call.CallState;
import dev.tagma.internal.execution.call.Invocation;
import dev.tagma.internal.execution.call.OperationTask;
import dev.tagma.internal.execution.parallel.CommandDispatcher;
import dev.tagma.internal.message.Operation;
import dev.tagma.internal.message.Result;
import dev.tagma.internal.state.LayeredState;
import dev.tagma.internal.text.RateLimitedLogger;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * The runner of ordered commands and queries, which calls the service and applies a command's
 * writes to the state.
 */
public final class ServiceRunner {
  private static final Result DENIED =
      new Result(Result.Kind.DENIED, Bytes.utf8("this client is read-only"));

  /** The result of every command and query of a client with the role {@code backup}. */
  static final Result BACKUP_ONLY =
      new Result(Result.Kind.DENIED, Bytes.utf8("this client may only take backups"));

  /**
   * The outcome of one operation.
   *
   * @param result the operation's result, or null if the call is unfinished and has had no effect
   * @param work what the call adds to the work of its client's turn
   * @param deletedBytes see {@link Invocation#deletedBytes}
   * @param cause why the call is unfinished, or empty if it has a result
   */
  record OperationOutcome(@Nullable Result result, long work, long deletedBytes, String cause) {
    /** Returns the outcome of an operation that did not call the service. */
    static OperationOutcome withoutWork(Result result) {
      return new OperationOutcome(result, 0, 0, "");
    }
  }

  private final Service service;
  private final LayeredState state;
  private final CommandDispatcher dispatcher;
  private final ExecutionRules rules;
  private final RateLimitedLogger warnings;

  ServiceRunner(
      Service service,
      LayeredState state,
      CommandDispatcher dispatcher,
      ExecutionRules rules,
      RateLimitedLogger warnings) {
    this.dispatcher = dispatcher;
    this.service = service;
    this.state = state;
    this.rules = rules;
    this.warnings = warnings;
  }

  /**
   * Returns whether the call that was given this state can have no result, whatever the service
   * does next. That is so after a failed read, and after a query of a one-round read has asked for
   * the time.
   */
  public static boolean hasNoResult(State given) {
    return given instanceof CallState callState && callState.hasPendingFailure();
  }

  /**
   * Runs a command or a query, and applies the writes of a command that succeeds. A read-only
   * client's command is denied without running.
   */
  OperationOutcome run(OperationTask task, CallTimeLimit limit) {
    if (task.caller().role() == Caller.Role.BACKUP) {
      return OperationOutcome.withoutWork(BACKUP_ONLY);
    }
    Invocation call;
    if (task.operation().kind() == Operation.Kind.QUERY) {
      CallState callState = new CallState(state, task.caller(), task.time(), rules);
      call = Invocation.of(callState, () -> service.query(task.payload(), callState), limit);
    } else if (task.isPermittedCommand()) {
      call = dispatcher.invoke(task, limit);
    } else {
      return OperationOutcome.withoutWork(DENIED);
    }
    Optional<Result> result = call.result(warnings);
    call.forEachWrite(state::set);
    return result.isPresent()
        ? new OperationOutcome(result.get(), call.work(), call.deletedBytes(), "")
        : new OperationOutcome(null, 0, 0, call.cause());
  }
}
