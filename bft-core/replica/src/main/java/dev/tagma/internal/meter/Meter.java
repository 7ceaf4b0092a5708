package dev.tagma.internal.meter;

import dev.tagma.internal.cluster.CallBudget;
import java.util.Optional;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * The counter of the steps, depth and allocation of one call of the service, which stops the call
 * when it exceeds its budget. Only instrumented code reports to it, through {@link Probes}. Only
 * the thread that runs the call may use its methods, except for {@link #cancel}.
 */
public final class Meter {
  private static final CallBudget UNLIMITED = new CallBudget(
      Long.MAX_VALUE, Integer.MAX_VALUE, Long.MAX_VALUE, Long.MAX_VALUE, Integer.MAX_VALUE);

  /**
   * The holder of a thread's current meter. Outside a call, as in the service's constructor, that
   * meter has no limits.
   */
  static final class ThreadBinding {
    Meter meter = new Meter(UNLIMITED);
  }

  private static final ThreadLocal<ThreadBinding> CURRENT =
      ThreadLocal.withInitial(ThreadBinding::new);

  private final CallBudget budget;
  private long stepsLeft;
  private long bytesLeft;
  private long ownSteps;
  private int depth;

  /**
   * Whether metered code must throw at its next step, because the call was cancelled or has
   * exceeded a limit.
   */
  private volatile boolean mustStop;

  /** The error that has been thrown to stop the call, or null if the call has not been stopped. */
  private @Nullable CallStoppedError stopError;

  private @Nullable String exceeded;
  private @Nullable Throwable caughtJvmError;

  private boolean mayHaveReadJdkText;

  /**
   * The meter that was the thread's current one before this meter was bound, and that is restored
   * afterwards.
   */
  private Meter outer = this;

  public Meter(CallBudget budget) {
    this.budget = budget;
    stepsLeft = budget.steps();
    bytesLeft = budget.allocatedBytes();
  }

  /**
   * Runs a call on this thread under this meter, and lets through whatever it throws. A call that
   * was stopped never returns a result, even if unmetered code has swallowed the error that stopped
   * it.
   */
  public <T> T run(Supplier<T> call) {
    ThreadBinding current = bind();
    try {
      T result = call.get();
      if (stopError != null) {
        throw stopError;
      }
      return result;
    } finally {
      current.meter = outer;
    }
  }

  /**
   * Makes metered code throw at its next step. Any thread may call this. A static initializer runs
   * to its end first, because a class whose initializer fails can never be used again.
   */
  public void cancel() {
    mustStop = true;
  }

  /**
   * Returns a message that names the limit which the call exceeded, if any. The message is equal on
   * all replicas.
   */
  public Optional<String> exceeded() {
    return Optional.ofNullable(exceeded);
  }

  /**
   * Stops the call for exceeding a limit, which may be one that is counted elsewhere, and always
   * throws. {@link #exceeded} then returns the message, unless the call had already been stopped.
   */
  public void stopForLimit(String message) {
    if (stopError == null) {
      exceeded = message;
    }
    throw markStopped(message);
  }

  /**
   * Returns the first error of the JVM (see {@link JvmErrors}) that reached an exception handler in
   * metered code. If there is one, the call's result and {@link #exceeded} may both differ on other
   * replicas.
   */
  public Optional<Throwable> caughtJvmError() {
    return Optional.ofNullable(caughtJvmError);
  }

  /**
   * Returns the steps taken by classes in the service class's own package, without its subpackages.
   * Only these steps count as work: libraries keep caches, so their steps differ a little between a
   * replica that has just started and the others.
   */
  public long ownSteps() {
    return ownSteps;
  }

  /**
   * Returns whether any metered code has run under this meter. It is false for an unmetered
   * service.
   */
  public boolean hasCountedSteps() {
    return stepsLeft < budget.steps();
  }

  /**
   * Returns whether metered code may have asked an exception of a JDK class for its message or
   * other text. That text can differ between replicas, so a message that may quote it must stay out
   * of the reply. The meter does not track which exception was asked, since JIT-compiled code may
   * throw one shared object where the interpreter throws two, and replicas would then disagree.
   */
  public boolean mayHaveReadJdkText() {
    return mayHaveReadJdkText;
  }

  void recordJdkTextRead() {
    mayHaveReadJdkText = true;
  }

  static Meter current() {
    return CURRENT.get().meter;
  }

  /** Makes this meter the thread's current one, and remembers the previous one. */
  ThreadBinding bind() {
    ThreadBinding current = CURRENT.get();
    outer = current.meter;
    current.meter = this;
    return current;
  }

  void unbind() {
    CURRENT.get().meter = outer;
  }

  int depth() {
    return depth;
  }

  void setDepth(int frames) {
    depth = frames;
  }

  /**
   * Counts the entry into one more nested method, and returns the depth before that entry. It stops
   * the call if the depth limit is exceeded.
   */
  int enterMethod() {
    if (depth >= budget.depth()) {
      stopForLimit("the call nested more than " + budget.depth() + " methods deep (call-depth)");
    }
    return depth++;
  }

  void step(int steps) {
    stepsLeft -= steps;
    if (stepsLeft < 0 || mustStop) {
      throwStopError();
    }
  }

  /** Counts steps of a class in the service class's own package. */
  void ownStep(int steps) {
    ownSteps += steps;
    step(steps);
  }

  void allocate(long bytes) {
    if (bytes > bytesLeft) {
      stopForLimit("the call allocated more than " + budget.allocatedBytes()
          + " bytes (call-allocated-bytes)");
    }
    bytesLeft -= bytes;
  }

  void recordJvmError(Throwable error) {
    if (caughtJvmError == null) {
      caughtJvmError = error;
    }
  }

  /**
   * Throws the error that stops the call. This is kept out of {@link #step}, so that {@code step}
   * stays small enough for the JIT compiler to inline.
   */
  private void throwStopError() {
    if (stopError == null && stepsLeft < 0) {
      stopForLimit("the call took more than " + budget.steps() + " steps (call-steps)");
    }
    throw markStopped("the call was cancelled");
  }

  /** Marks the call as stopped, and returns the error to throw. Only the first reason is kept. */
  private CallStoppedError markStopped(String reason) {
    if (stopError == null) {
      stopError = new CallStoppedError(reason);
      mustStop = true;
    }
    return stopError;
  }
}
