package dev.tagma.internal.sim.engine;

import dev.tagma.internal.codec.Digest;
import java.util.Map;
import java.util.function.Supplier;

/**
 * The error that fails a simulated run when it violates a safety, liveness or resource property.
 */
public final class ViolationError extends AssertionError {
  /** The properties that every run must have. */
  public enum Property {
    /** No two correct replicas take different values as final at the same place in the order. */
    AGREE,
    /** A result that a client accepted stays in the history. */
    KEEP,
    /**
     * The clients' calls are linearizable, and each client's calls take effect in the order in
     * which it made them.
     */
    LIN,
    /** No command takes effect twice. */
    ONCE,
    /** Only commands that a client really issued take effect, and no correct sender is rejected. */
    VALID,
    /** Once faults end, every call completes and every replica catches up. */
    LIVE,
    /** Queues, logs and messages stay within their limits. */
    BOUND
  }

  private final Property property;

  public ViolationError(Property property, String detail) {
    super(property + ": " + detail);
    this.property = property;
  }

  public static void check(boolean holds, Property property, Supplier<String> detail) {
    if (!holds) {
      throw new ViolationError(property, detail.get());
    }
  }

  /**
   * Checks that a correct replica's hash for a slot equals the first hash that was reported for
   * that slot.
   *
   * @param first the first hash reported for each slot, to which this method adds
   * @param what the kind of hash, in the plural, for the failure's message
   */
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
