package dev.tagma.internal.execution;

import dev.tagma.Bytes;
import dev.tagma.Caller;
import dev.tagma.Service;
import dev.tagma.State;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.message.Operation;
import dev.tagma.internal.message.Result;
import dev.tagma.internal.stage.Halt;
import dev.tagma.internal.state.LayeredState;
import dev.tagma.internal.util.Clock;
import dev.tagma.internal.util.Text;
import dev.tagma.internal.util.Warnings;
import java.io.IOError;
import java.time.Instant;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.function.Supplier;
import java.util.stream.Stream;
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
  private final Warnings warnings;
  private long work;

  ServiceRunner(Service service, LayeredState state, Clock clock) {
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

  Result run(Operation operation, Caller caller, Instant time, Supplier<Bytes> seed) {
    return switch (operation.kind()) {
      case NOTHING -> Result.done(Bytes.EMPTY);
      case DECREE -> throw new IllegalArgumentException("a decree is not for the service");
      case QUERY -> query(operation.payload(), new RequestState(state, caller, time));
      case COMMAND ->
        caller.role() == Caller.Role.READ_ONLY
            ? DENIED
            : command(operation.payload(), new CommandState(state, caller, time, seed));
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
    return call(view, () -> service.query(query, view));
  }

  private Result command(Bytes command, CommandState tx) {
    Result result = call(tx, () -> service.execute(command, tx));
    if (result.kind() == Result.Kind.DONE) {
      tx.applyTo(state);
    }
    return result;
  }

  private Result call(RequestState view, Supplier<Bytes> method) {
    Bytes answer;
    try {
      answer = method.get();
    } catch (Throwable thrown) {
      view.close();
      return failure(thrown);
    } finally {
      // A service that interrupts its thread would have the next read close the log.
      Thread.interrupted();
      work += view.work();
    }
    view.close();
    if (answer == null) {
      return Result.failed("the service returned null");
    }
    work += answer.size();
    return answer.size() > Limits.PAYLOAD_BYTES
        ? Result.failed(Limits.excess("a result", answer.size(), Limits.PAYLOAD_BYTES))
        : Result.done(answer);
  }

  private Result failure(Throwable thrown) {
    List<Throwable> chain =
        Stream.iterate(thrown, Objects::nonNull, Throwable::getCause).limit(16).toList();
    for (Throwable cause : chain) {
      if (cause instanceof VirtualMachineError
          || cause instanceof LinkageError
          || cause instanceof IOError) {
        throw new Halt(
            "the service failed with " + Text.printable(cause.toString())
                + ", which may not happen alike on every replica",
            cause);
      }
    }
    StackTraceElement[] trace = thrown.getStackTrace();
    warnings.warn("the service threw " + Text.printable(thrown.toString())
        + (trace.length == 0 ? "" : " at " + trace[0]));
    return Result.failed(describe(chain));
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
