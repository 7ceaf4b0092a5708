package dev.tagma.internal.message;

import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import java.time.Duration;
import java.util.Locale;
import java.util.Optional;

/**
 * Three readings of the time on one replica at one moment, each in milliseconds since 1970. They
 * are equal unless some clock is or was wrong.
 *
 * @param host the time that the host's clock shows
 * @param own the replica's own time: the host's clock, less any jump that the replica has not
 *     followed yet
 * @param agreed the last agreed time plus the time that has elapsed since, or {@code own} if that
 *     is later
 */
public record ClockReadings(long host, long own, long agreed) implements Encodable {
  /**
   * A primary's clock may be 10 s ahead of the other replicas', so only a clearly larger gap shows
   * a wrong clock.
   */
  private static final long HARMLESS_GAP_MILLIS = 20_000;

  public static ClockReadings read(Decoder in) {
    return new ClockReadings(in.number(), in.number(), in.number());
  }

  /** Returns how far the agreed time is ahead of the replica's own time. */
  public long aheadMillis() {
    return agreed - own;
  }

  /**
   * Returns a warning if the agreed time is more than 20 s ahead of the replica's own time. The
   * text is meant to follow the replica's name.
   */
  public Optional<String> gapWarning() {
    return aheadMillis() <= HARMLESS_GAP_MILLIS
        ? Optional.empty()
        : Optional.of("finds the agreed time " + formatDuration(aheadMillis())
            + " ahead of its clock. If that clock is right, run 'tagma admin set-time'");
  }

  /**
   * Returns a warning if the replica is ignoring a jump of its host's clock. The text is meant to
   * follow the replica's name.
   */
  public Optional<String> jumpWarning() {
    return host == own
        ? Optional.empty()
        : Optional.of("has seen its host's clock jump %s by %s, and will follow if that lasts"
            .formatted(host > own ? "ahead" : "back", formatDuration(Math.abs(host - own))));
  }

  /** Formats a duration in whole seconds, such as {@code 23h59m4s}. */
  public static String formatDuration(long millis) {
    return Duration.ofSeconds(millis / 1000).toString().substring(2).toLowerCase(Locale.ROOT);
  }

  @Override
  public void writeTo(Encoder out) {
    out.number(host).number(own).number(agreed);
  }
}
