package dev.tagma.internal.meter;

import dev.tagma.internal.cluster.Budget;
import java.util.Optional;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Counts the steps, depth and allocation of one call of the service against a budget. Only code
 * from a metering class loader reports to it. All methods but {@link #cancel} belong to the thread
 * that runs the call.
 */
public final class Meter {
  private static final Budget UNLIMITED = new Budget(
      Long.MAX_VALUE, Integer.MAX_VALUE, Long.MAX_VALUE, Long.MAX_VALUE, Integer.MAX_VALUE);

  /** A thread's meter. Outside a call, as in the service's constructor, it has no limits. */
  static final class Current {
    Meter meter = new Meter(UNLIMITED);
  }

  private static final ThreadLocal<Current> CURRENT = ThreadLocal.withInitial(Current::new);

  private final Budget budget;
  private long stepsLeft;
  private long bytesLeft;
  private long ownSteps;
  private int depth;

  /** Whether metered code must throw at its next step. */
  private volatile boolean mustStop;

  /** What has been thrown to stop the call, if anything. */
  private @Nullable CallStopped stop;

  private @Nullable String exceeded;
  private @Nullable Throwable caughtJvmError;

  private boolean mayHaveReadJdkText;

  /** The meter that this one has replaced on its thread, while it is bound. */
  private Meter outer = this;

  public Meter(Budget budget) {
    this.budget = budget;
    stepsLeft = budget.steps();
    bytesLeft = budget.allocatedBytes();
  }

  /**
   * Runs a call on this thread, and lets through whatever it throws. A call that was stopped never
   * returns a result, even if unmetered code has swallowed the error that stopped it.
   */
  public <T> T run(Supplier<T> call) {
    Current current = bind();
    try {
      T result = call.get();
      if (stop != null) {
        throw stop;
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

  /** Returns which limit the call ran into, in words that are equal on all replicas. */
  public Optional<String> exceeded() {
    return Optional.ofNullable(exceeded);
  }

  /**
   * Stops the call for a limit that is counted elsewhere, and always throws. {@link #exceeded} then
   * gives the message, unless the call had been stopped before.
   */
  public void exhaust(String message) {
    if (stop == null) {
      exceeded = message;
    }
    throw stop(message);
  }

  /**
   * Returns the first of the {@link JvmErrors} that reached a handler in metered code. If there is
   * one, neither the call's result nor {@link #exceeded} need be the same on other replicas.
   */
  public Optional<Throwable> caughtJvmError() {
    return Optional.ofNullable(caughtJvmError);
  }

  /**
   * Returns the steps taken in classes of exactly the service class's package. Libraries keep
   * caches, so their steps differ a little between a replica that has just started and the others.
   */
  public long ownSteps() {
    return ownSteps;
  }

  /** Returns whether any metered code has run. */
  public boolean hasCounted() {
    return stepsLeft < budget.steps();
  }

  /**
   * Returns false only if metered code has asked no exception of the JDK for any text. It does not
   * tell which one, since compiled code may throw one object where the interpreter throws two.
   */
  public boolean mayHaveReadJdkText() {
    return mayHaveReadJdkText;
  }

  void noteJdkTextRead() {
    mayHaveReadJdkText = true;
  }

  static Meter current() {
    return CURRENT.get().meter;
  }

  Current bind() {
    Current current = CURRENT.get();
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

  /** Counts one more nested method, and returns the depth before it. */
  int descend() {
    if (depth >= budget.depth()) {
      exhaust("the call nested more than " + budget.depth() + " methods deep (call-depth)");
    }
    return depth++;
  }

  void step(int steps) {
    stepsLeft -= steps;
    if (stepsLeft < 0 || mustStop) {
      stopStepping();
    }
  }

  void ownStep(int steps) {
    ownSteps += steps;
    step(steps);
  }

  void allocate(long bytes) {
    if (bytes > bytesLeft) {
      exhaust("the call allocated more than " + budget.allocatedBytes()
          + " bytes (call-allocated-bytes)");
    }
    bytesLeft -= bytes;
  }

  void noteJvmError(Throwable error) {
    if (caughtJvmError == null) {
      caughtJvmError = error;
    }
  }

  /** Kept out of {@link #step}, so that the JIT compiler inlines that. */
  private void stopStepping() {
    if (stop == null && stepsLeft < 0) {
      exhaust("the call took more than " + budget.steps() + " steps (call-steps)");
    }
    throw stop("the call was cancelled");
  }

  private CallStopped stop(String reason) {
    if (stop == null) {
      stop = new CallStopped(reason);
      mustStop = true;
    }
    return stop;
  }
}
