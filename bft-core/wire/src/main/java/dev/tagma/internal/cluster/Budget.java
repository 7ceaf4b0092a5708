package dev.tagma.internal.cluster;

import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.yaml.ConfigException;
import java.util.function.ToLongFunction;

/**
 * What one call of the service may use. A call that needs more fails.
 *
 * @param steps method calls and loop turns in the service's jar
 * @param depth how deeply the methods of that jar may nest
 * @param allocatedBytes the objects and arrays that the jar's code creates, garbage included
 * @param readBytes what the call reads from the state, with a fixed cost for each read
 * @param millis how long the call may run. Unlike the others, replicas measure this differently, so
 *     they must agree before they fail a call for it
 */
public record Budget(long steps, int depth, long allocatedBytes, long readBytes, int millis)
    implements Encodable {
  public static final Budget DEFAULT = new Budget(100_000_000, 2_000, 256 << 20, 128 << 20, 5_000);

  /** The lowest that a configuration may set. */
  public static final Budget MIN = new Budget(100_000, 100, 1 << 20, 1 << 20, 500);

  /** The highest that a configuration may set. */
  public static final Budget MAX = new Budget(1L << 50, 100_000, 1L << 50, 1L << 50, 86_400_000);

  static Budget read(Decoder in) {
    return new Budget(
        in.number(),
        in.upTo(Integer.MAX_VALUE),
        in.number(),
        in.number(),
        in.upTo(Integer.MAX_VALUE));
  }

  /** Refuses a budget that lies outside {@link #MIN} and {@link #MAX}. */
  void check() {
    check("call-steps", Budget::steps);
    check("call-depth", Budget::depth);
    check("call-allocated-bytes", Budget::allocatedBytes);
    check("call-read-bytes", Budget::readBytes);
    check("call-millis", Budget::millis);
  }

  private void check(String name, ToLongFunction<Budget> part) {
    long value = part.applyAsLong(this);
    ConfigException.require(
        part.applyAsLong(MIN) <= value && value <= part.applyAsLong(MAX),
        name + " must be from " + part.applyAsLong(MIN) + " to " + part.applyAsLong(MAX) + ", not "
            + value);
  }

  @Override
  public void writeTo(Encoder out) {
    out.number(steps).number(depth).number(allocatedBytes).number(readBytes).number(millis);
  }
}
