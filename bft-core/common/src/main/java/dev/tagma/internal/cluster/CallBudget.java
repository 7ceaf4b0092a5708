package dev.tagma.internal.cluster;

import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.error.ConfigException;
import java.util.function.ToLongFunction;

/**
 * The limits on what one call to the service may use. A call that exceeds a limit fails.
 *
 * @param steps the number of method calls and loop iterations in the service's jar
 * @param depth how deeply calls to the methods of the service's jar may nest
 * @param allocatedBytes the total size of the objects and arrays that the jar's code creates,
 *     including those that have become garbage
 * @param readBytes the bytes that the call reads from the state, plus a fixed cost for each read
 * @param millis how long the call may run. Unlike the other limits, time is not counted alike on
 *     all replicas, so they must agree on an abort before they fail a call for it
 */
public record CallBudget(long steps, int depth, long allocatedBytes, long readBytes, int millis)
    implements Encodable {
  public static final CallBudget DEFAULT =
      new CallBudget(100_000_000, 2_000, 256 << 20, 128 << 20, 5_000);

  /** The lowest limits that a configuration may set. */
  public static final CallBudget MIN = new CallBudget(100_000, 100, 1 << 20, 1 << 20, 500);

  /** The highest limits that a configuration may set. */
  public static final CallBudget MAX =
      new CallBudget(1L << 50, 100_000, 1L << 50, 1L << 50, 86_400_000);

  static CallBudget read(Decoder in) {
    return new CallBudget(
        in.number(),
        in.upTo(Integer.MAX_VALUE),
        in.number(),
        in.number(),
        in.upTo(Integer.MAX_VALUE));
  }

  /**
   * Throws {@link ConfigException} unless every limit lies between its values in {@link #MIN} and
   * {@link #MAX}.
   */
  void check() {
    check("call-steps", CallBudget::steps);
    check("call-depth", CallBudget::depth);
    check("call-allocated-bytes", CallBudget::allocatedBytes);
    check("call-read-bytes", CallBudget::readBytes);
    check("call-millis", CallBudget::millis);
  }

  private void check(String name, ToLongFunction<CallBudget> limit) {
    long value = limit.applyAsLong(this);
    ConfigException.require(
        limit.applyAsLong(MIN) <= value && value <= limit.applyAsLong(MAX),
        name + " must be from " + limit.applyAsLong(MIN) + " to " + limit.applyAsLong(MAX)
            + ", not " + value);
  }

  @Override
  public void writeTo(Encoder out) {
    out.number(steps).number(depth).number(allocatedBytes).number(readBytes).number(millis);
  }
}
