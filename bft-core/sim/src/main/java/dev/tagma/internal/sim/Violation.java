package dev.tagma.internal.sim;

import dev.tagma.internal.codec.Digest;
import java.util.Map;
import java.util.function.Supplier;

/** A property that a run broke. */
public final class Violation extends AssertionError {
  /** What every run must keep. */
  public enum Property {
    /** No two correct replicas take different things as final at one place in the order. */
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

  /** Checks that a correct replica's hash for a slot is that of the first which gave one. */
  public static void checkAgreed(Map<Long, Digest> first, long slot, Digest hash, String what) {
    check(
        first.computeIfAbsent(slot, unused -> hash).equals(hash),
        Property.AGREE,
        () -> "two replicas' " + what + " differ at slot " + slot);
  }

  public Property property() {
    return property;
  }
}
