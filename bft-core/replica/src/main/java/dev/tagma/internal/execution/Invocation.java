package dev.tagma.internal.execution;

import dev.tagma.Bytes;
import dev.tagma.Service;
import dev.tagma.internal.cluster.ExecutionRules;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.message.Result;
import dev.tagma.internal.meter.Meter;
import dev.tagma.internal.state.View;
import dev.tagma.internal.util.Warnings;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.BiConsumer;
import java.util.function.Supplier;

/** One call of the service that has ended. It has had no effect yet. */
record Invocation(RequestState view, Ending ending) {
  /** How a call has ended. */
  sealed interface Ending {}

  record Returned(Bytes answer) implements Ending {}

  /**
   * The call has failed, and fails alike on every replica.
   *
   * @param reply what the client is told
   * @param detail what this replica logs, or empty
   * @param kind what the detail has in common with others that need not all be logged
   * @param work what the failure counts for in its client's turn
   */
  record Failed(String reply, String detail, String kind, long work) implements Ending {
    Failed(String reply, String detail, long work) {
      this(reply, detail, detail, work);
    }
  }

  /** The JVM has failed, which it may not do on other replicas. */
  record Unfinished(String cause) implements Ending {}

  /** Runs a command on a state. Thread-safe, if that state is. */
  static Invocation of(
      Service service, Task task, View state, ExecutionRules rules, CallLimit limit) {
    CommandState tx = new CommandState(state, task.caller(), task.time(), task::seed, rules);
    return of(tx, () -> service.execute(task.payload(), tx), limit);
  }

  static Invocation of(RequestState view, Supplier<Bytes> method, CallLimit limit) {
    return new Invocation(view, limit.run(() -> call(view, method), view::cancel));
  }

  private static Ending call(RequestState view, Supplier<Bytes> method) {
    Meter meter = view.meter();
    Ending ending;
    try {
      ending = meter.run(() -> {
        try {
          Bytes answer = method.get();
          return answer == null
              ? new Failed("the service returned null", "", 0)
              : new Returned(answer);
        } catch (Throwable thrown) {
          // The service may override any method of its exception, so those are metered and timed
          // too.
          return Exceptions.describe(thrown, view.rules(), meter);
        }
      });
    } catch (Throwable stoppedOrIndescribable) {
      ending = Exceptions.describeByClass(stoppedOrIndescribable);
    } finally {
      view.close();
      // A service that interrupts its thread would have the next read close the log.
      Thread.interrupted();
    }
    Optional<Throwable> caught = view.jvmError().or(meter::caughtJvmError);
    if (caught.isPresent()) {
      return Exceptions.unfinished(caught.get());
    }
    Optional<String> exceeded = meter.exceeded();
    return exceeded.isPresent() && !(ending instanceof Unfinished)
        ? new Failed(exceeded.get(), "a call was stopped: " + exceeded.get(), Work.WHOLE_TURN)
        : ending;
  }

  /** Returns what the call counts for in its client's turn. See {@link Work}. */
  long work() {
    long bytes =
        view.work() + (ending instanceof Returned returned ? returned.answer().size() : 0);
    if (!view.rules().countsAllWork()) {
      return bytes;
    }
    long failure = ending instanceof Failed failed ? failed.work() : 0;
    // How far a call got before its budget ran out may depend on a library's caches.
    return failure == Work.WHOLE_TURN
        ? failure
        : bytes + failure + view.meter().ownSteps() / Work.STEP_UNIT * Work.STEP_UNIT;
  }

  List<Bytes> writtenKeys() {
    List<Bytes> keys = new ArrayList<>();
    forEachWrite((key, value) -> keys.add(key));
    return keys;
  }

  /** Returns whether this replica, and not the command, may be to blame for how it ended. */
  boolean isSuspect() {
    return view.isInterrupted() || ending instanceof Unfinished;
  }

  /** Returns the result, or nothing if the call is unfinished. It throws if a read has failed. */
  Optional<Result> result(Warnings warnings) {
    if (view.jvmError().isEmpty()) {
      view.rethrowInterruption();
    }
    if (ending instanceof Returned returned) {
      int size = returned.answer().size();
      return Optional.of(
          size > Limits.PAYLOAD_BYTES
              ? Result.failed(Limits.excess("a result", size, Limits.PAYLOAD_BYTES))
              : Result.done(returned.answer()));
    }
    if (ending instanceof Failed failed) {
      if (!failed.detail().isEmpty()) {
        warnings.warn(failed.kind(), failed.detail());
      }
      return Optional.of(Result.failed(failed.reply()));
    }
    return Optional.empty();
  }

  /** Returns why a call that has no result has none. */
  String cause() {
    return ((Unfinished) ending).cause();
  }

  /** Shows the writes that are to take effect. One that fails has none. */
  void forEachWrite(BiConsumer<Bytes, Optional<Bytes>> action) {
    if (ending instanceof Returned returned
        && returned.answer().size() <= Limits.PAYLOAD_BYTES
        && view instanceof CommandState tx) {
      tx.forEachWrite(action);
    }
  }
}
