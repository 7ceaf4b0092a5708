package dev.tagma.internal.execution;

import dev.tagma.Bytes;
import dev.tagma.Service;
import dev.tagma.State;
import dev.tagma.internal.cluster.ExecutionRules;
import dev.tagma.internal.message.Operation;
import dev.tagma.internal.message.Result;
import dev.tagma.internal.state.LayeredState;
import dev.tagma.internal.util.Warnings;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** Calls the service for an ordered operation, and applies what it writes. */
public final class ServiceRunner {
  private static final Result DENIED =
      new Result(Result.Kind.DENIED, Bytes.utf8("this client is read-only"));

  /**
   * What came of an operation.
   *
   * @param result null if the call is unfinished, and has had no effect
   * @param cause why it is unfinished
   */
  record Ran(@Nullable Result result, long work, String cause) {
    static Ran free(Result result) {
      return new Ran(result, 0, "");
    }
  }

  private final Service service;
  private final LayeredState state;
  private final Commands commands;
  private final ExecutionRules rules;
  private final Warnings warnings;

  ServiceRunner(
      Service service,
      LayeredState state,
      Commands commands,
      ExecutionRules rules,
      Warnings warnings) {
    this.commands = commands;
    this.service = service;
    this.state = state;
    this.rules = rules;
    this.warnings = warnings;
  }

  /**
   * Returns whether a request will have no result whatever its service does, as after a failed
   * read.
   */
  public static boolean hasNoResult(State given) {
    return given instanceof RequestState request && request.isInterrupted();
  }

  /** Runs a command or a query. */
  Ran run(Task task, CallLimit limit) {
    Invocation call;
    if (task.operation().kind() == Operation.Kind.QUERY) {
      RequestState view = new RequestState(state, task.caller(), task.time(), rules);
      call = Invocation.of(view, () -> service.query(task.payload(), view), limit);
    } else if (task.executes()) {
      call = commands.invoke(task, limit);
    } else {
      return Ran.free(DENIED);
    }
    Optional<Result> result = call.result(warnings);
    call.forEachWrite(state::set);
    return result.isPresent()
        ? new Ran(result.get(), call.work(), "")
        : new Ran(null, 0, call.cause());
  }
}
