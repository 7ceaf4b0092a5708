package dev.tagma.internal.execution;

import dev.tagma.Bytes;
import dev.tagma.Caller;
import dev.tagma.Service;
import dev.tagma.State;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.message.Result;
import dev.tagma.internal.state.LayeredState;
import dev.tagma.internal.util.Clock;
import dev.tagma.internal.util.Halt;
import dev.tagma.internal.util.Text;
import dev.tagma.internal.util.Warnings;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Calls the service, and turns whatever it does into a result that is the same on every replica.
 */
public final class ServiceRunner {
  private static final Result DENIED =
      new Result(Result.Kind.DENIED, Bytes.utf8("this client is read-only"));

  /** The JVM throws these with a message or without, depending on what it has compiled so far. */
  private static final Set<Class<?>> THROWN_BY_JVM = Set.of(
      NullPointerException.class,
      ArithmeticException.class,
      ArrayIndexOutOfBoundsException.class,
      ArrayStoreException.class,
      ClassCastException.class,
      NegativeArraySizeException.class);

  private final Service service;
  private final LayeredState state;
  private final Commands commands;
  private final Warnings warnings;
  private long work;

  ServiceRunner(Service service, LayeredState state, Commands commands, Clock clock) {
    this.commands = commands;
    this.service = service;
    this.state = state;
    warnings = new Warnings(ServiceRunner.class, clock);
  }

  /**
   * Returns how much all requests so far have read, written and returned, whether they failed or
   * not.
   */
  long work() {
    return work;
  }

  /**
   * Returns whether a request will have no result whatever its service does, as after a failed
   * read.
   */
  public static boolean isAborted(State given) {
    return given instanceof RequestState request && request.isAborted();
  }

  /** Runs an operation other than a decree. */
  Result run(Task task) {
    return switch (task.operation().kind()) {
      case NOTHING -> Result.done(Bytes.EMPTY);
      case DECREE -> throw new IllegalArgumentException("a decree is not for the service");
      case QUERY -> query(task.payload(), new RequestState(state, task.caller(), task.time()));
      case COMMAND -> task.executes() ? conclude(commands.invoke(task)) : DENIED;
    };
  }

  /** Answers a query that was not ordered, or returns null if it must be. */
  @Nullable
  Result queryUnordered(Bytes query, Caller caller) {
    try {
      return query(query, new RequestState(state, caller, null));
    } catch (RequestState.NeedsOrder e) {
      return null;
    }
  }

  private Result query(Bytes query, RequestState view) {
    return conclude(Invocation.of(view, () -> service.query(query, view)));
  }

  private Result conclude(Invocation call) {
    work += call.work();
    call.view().rethrowAbort();
    if (call.thrown() != null) {
      return failure(call, call.thrown());
    }
    Bytes answer = call.answer();
    if (answer == null) {
      return Result.failed("the service returned null");
    }
    call.forEachWrite(state::set);
    return answer.size() > Limits.PAYLOAD_BYTES
        ? Result.failed(Limits.excess("a result", answer.size(), Limits.PAYLOAD_BYTES))
        : Result.done(answer);
  }

  private Result failure(Invocation call, Throwable thrown) {
    call.fatalCause().ifPresent(cause -> {
      throw new Halt(
          "the service failed with " + Text.printable(cause.toString())
              + ", which may not happen alike on every replica",
          cause);
    });
    StackTraceElement[] trace = thrown.getStackTrace();
    warnings.warn("the service threw " + Text.printable(thrown.toString())
        + (trace.length == 0 ? "" : " at " + trace[0]));
    return Result.failed(describe(call.causes()));
  }

  /**
   * Replies are part of the state, so they may hold no text that differs from one JVM to the next.
   */
  private static String describe(List<Throwable> chain) {
    Throwable thrown = chain.get(0);
    String message = thrown.getMessage();
    String name = thrown.getClass().getName();
    // A wrapper's message often quotes its cause's.
    return message == null || chain.stream().anyMatch(ServiceRunner::isFromJdk)
        ? name
        : name + ": " + Text.printable(message);
  }

  private static boolean isFromJdk(Throwable thrown) {
    if (THROWN_BY_JVM.contains(thrown.getClass())) {
      return true;
    }
    StackTraceElement[] trace = thrown.getStackTrace();
    String module = trace.length == 0 ? null : trace[0].getModuleName();
    return module != null && (module.startsWith("java.") || module.startsWith("jdk."));
  }
}
