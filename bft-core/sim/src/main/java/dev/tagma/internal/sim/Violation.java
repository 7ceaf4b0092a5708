package dev.tagma.internal.sim;

import java.util.function.Supplier;

/** A property that a run broke. */
public final class Violation extends AssertionError {
  /** What every run must keep. */
  public enum Property {
    /** No two correct replicas execute different things at one place in the order. */
    AGREE,
    /** A result that a client accepted stays in the history. */
    KEEP,
    /** The clients' calls are linearizable, and each client's are in its own order. */
    LIN,
    /** No command takes effect twice. */
    ONCE,
    /** Only commands that their client issued take effect. */
    VALID,
    /** Once faults end, every call completes and every replica catches up. */
    LIVE,
    /** Queues, logs and messages stay within their limits. */
    BOUND
  }

  private final Property property;

  public Violation(Property property, String detail) {
    super(property + ": " + detail);
    this.property = property;
  }

  public static void check(boolean holds, Property property, Supplier<String> detail) {
    if (!holds) {
      throw new Violation(property, detail.get());
    }
  }

  public Property property() {
    return property;
  }
}
