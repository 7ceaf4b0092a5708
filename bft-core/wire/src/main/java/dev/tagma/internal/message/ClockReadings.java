package dev.tagma.internal.message;

import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import java.time.Duration;
import java.util.Locale;
import java.util.Optional;

/**
 * A replica's times at one moment, each in milliseconds since 1970. They are equal unless a clock
 * is or was wrong.
 *
 * @param host what its host's clock shows
 * @param own the host's clock without a jump that the replica has not followed yet
 * @param agreed the agreed time and what has elapsed since, if that is later than its own time
 */
public record ClockReadings(long host, long own, long agreed) implements Encodable {
  /** A primary may be 10 s ahead of the others, so only a larger gap shows a wrong clock. */
  private static final long HARMLESS_GAP_MILLIS = 20_000;

  public static ClockReadings read(Decoder in) {
    return new ClockReadings(in.number(), in.number(), in.number());
  }

  public long aheadMillis() {
    return agreed - own;
  }

  /** Says of the replica that the agreed time is too far ahead of its clock, if it is. */
  public Optional<String> gap() {
    return aheadMillis() <= HARMLESS_GAP_MILLIS
        ? Optional.empty()
        : Optional.of("finds the agreed time " + describe(aheadMillis())
            + " ahead of its clock. If that clock is right, run 'tagma admin set-time'");
  }

  /** Says of the replica that it is ignoring a jump of its host's clock, if it is. */
  public Optional<String> jump() {
    return host == own
        ? Optional.empty()
        : Optional.of("has seen its host's clock jump %s by %s, and will follow if that lasts"
            .formatted(host > own ? "ahead" : "back", describe(Math.abs(host - own))));
  }

  /** Returns a duration such as {@code 23h59m4s}. */
  public static String describe(long millis) {
    return Duration.ofSeconds(millis / 1000).toString().substring(2).toLowerCase(Locale.ROOT);
  }

  @Override
  public void writeTo(Encoder out) {
    out.number(host).number(own).number(agreed);
  }
}
