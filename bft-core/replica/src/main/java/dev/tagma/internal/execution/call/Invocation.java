package dev.tagma.internal.execution.call;

import dev.tagma.Bytes;
import dev.tagma.Service;
import dev.tagma.internal.cluster.ExecutionRules;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.execution.CallTimeLimit;
import dev.tagma.internal.message.Result;
import dev.tagma.internal.meter.Meter;
import dev.tagma.internal.store.ReadableState;
import dev.tagma.internal.text.RateLimitedLogger;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.BiConsumer;
import java.util.function.Supplier;

/**
 * One call of the service that has ended, and whose writes have not been applied yet.
 *
 * @param callState the state as the call saw it, with the call's buffered writes and its meter
 */
public record Invocation(CallState callState, Ending ending) {
  /** How a call has ended. */
  sealed interface Ending {}

  /** The service returned an answer. */
  record Returned(Bytes answer) implements Ending {}

  /**
   * The call failed in a way that is the same on every correct replica.
   *
   * @param reply the error text that the client gets
   * @param detail the warning that this replica logs, or empty for none
   * @param kind groups similar warnings, so that the rate of each group can be limited
   * @param work what the failure adds to the work of the client's turn
   */
  record Failed(String reply, String detail, String kind, long work) implements Ending {
    Failed(String reply, String detail, long work) {
      this(reply, detail, detail, work);
    }
  }

  /**
   * The call ended in an error of the JVM, such as a stack overflow. Other replicas may finish the
   * same call, so it has no result unless they agree to abort it.
   */
  record Unfinished(String cause) implements Ending {}

  /**
   * Runs a command against a state, and buffers its writes. Thread-safe, if reading that state is.
   */
  public static Invocation of(
      Service service,
      OperationTask task,
      ReadableState state,
      ExecutionRules rules,
      CallTimeLimit limit) {
    CommandState tx = new CommandState(state, task.caller(), task.time(), task::seed, rules);
    return of(tx, () -> service.execute(task.payload(), tx), limit);
  }

  /**
   * Runs a method of the service under the meter of {@code callState} and a time limit. It never
   * returns if the call exceeds the time limit.
   */
  public static Invocation of(CallState callState, Supplier<Bytes> method, CallTimeLimit limit) {
    return new Invocation(callState, limit.run(() -> call(callState, method), callState::cancel));
  }

  private static Ending call(CallState callState, Supplier<Bytes> method) {
    Meter meter = callState.meter();
    Ending ending;
    try {
      ending = meter.run(() -> {
        try {
          Bytes answer = method.get();
          return answer == null
              ? new Failed("the service returned null", "", 0)
              : new Returned(answer);
        } catch (Throwable thrown) {
          // The service may override any method of its exception, so the exception is described
          // here, within the metered and timed call.
          return ExceptionDescriber.describe(thrown, callState.rules(), meter);
        }
      });
    } catch (Throwable stoppedOrIndescribable) {
      ending = ExceptionDescriber.describeByClass(stoppedOrIndescribable);
    } finally {
      callState.close();
      // Clear the interrupt flag, which the service may have set. Otherwise this thread's next read
      // of the log would close the log's file channel.
      Thread.interrupted();
    }
    Optional<Throwable> caught = callState.jvmError().or(meter::caughtJvmError);
    if (caught.isPresent()) {
      return ExceptionDescriber.unfinished(caught.get());
    }
    Optional<String> exceeded = meter.exceeded();
    return exceeded.isPresent() && !(ending instanceof Unfinished)
        ? new Failed(exceeded.get(), "a call was stopped: " + exceeded.get(), WorkCosts.WHOLE_TURN)
        : ending;
  }

  /** Returns the work that this call adds to its client's turn. See {@link WorkCosts}. */
  public long work() {
    long bytes = callState.work()
        + (ending instanceof Returned returned ? returned.answer().size() : 0);
    if (!callState.rules().countsAllWork()) {
      return bytes;
    }
    long failure = ending instanceof Failed failed ? failed.work() : 0;
    // A call that used up its budget counts as exactly one whole turn. How far it got may depend on
    // a library's caches, and so differ between replicas.
    return failure == WorkCosts.WHOLE_TURN
        ? failure
        : bytes
            + failure
            + callState.meter().ownSteps() / WorkCosts.STEP_UNIT * WorkCosts.STEP_UNIT;
  }

  public List<Bytes> writtenKeys() {
    List<Bytes> keys = new ArrayList<>();
    forEachWrite((key, value) -> keys.add(key));
    return keys;
  }

  /**
   * Returns whether the call's ending may be due to this replica and not to the command: a read of
   * the state threw, or the JVM failed.
   */
  public boolean mayHaveFailedLocally() {
    return callState.hasPendingFailure() || ending instanceof Unfinished;
  }

  /**
   * Returns the call's result, or nothing if the call is unfinished, and logs a failure's warning.
   * If a read of the state or of the time threw anything but a {@link VirtualMachineError} during
   * the call, this throws it again, even if the service caught it.
   */
  public Optional<Result> result(RateLimitedLogger warnings) {
    if (callState.jvmError().isEmpty()) {
      callState.rethrowPendingFailure();
    }
    if (ending instanceof Returned returned) {
      int size = returned.answer().size();
      return Optional.of(
          size > Limits.PAYLOAD_BYTES
              ? Result.failed(Limits.overLimitMessage("a result", size, Limits.PAYLOAD_BYTES))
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

  /** Returns why the call is unfinished. It may be called only if {@link #result} is empty. */
  public String cause() {
    return ((Unfinished) ending).cause();
  }

  /**
   * Passes each write that is to take effect to an action. A query has no such writes, nor has a
   * command that failed or whose result is too large.
   */
  public void forEachWrite(BiConsumer<Bytes, Optional<Bytes>> action) {
    if (hasSucceeded() && callState instanceof CommandState tx) {
      tx.forEachWrite(action);
    }
  }

  /**
   * Returns how many bytes of values the call's writes are known to delete. That is known of a
   * value which the call read just before, and so is equal on all replicas.
   */
  public long deletedBytes() {
    return hasSucceeded() && callState instanceof CommandState tx ? tx.deletedBytes() : 0;
  }

  private boolean hasSucceeded() {
    return ending instanceof Returned returned && returned.answer().size() <= Limits.PAYLOAD_BYTES;
  }
}
