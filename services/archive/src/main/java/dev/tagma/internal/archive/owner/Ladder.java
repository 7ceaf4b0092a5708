package dev.tagma.internal.archive.owner;

import dev.tagma.internal.archive.Times;
import dev.tagma.internal.yaml.ConfigException;
import dev.tagma.internal.yaml.Spelling;
import java.time.DayOfWeek;
import java.time.LocalDate;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;

/**
 * How long snapshots are kept. Each is kept for the days of the first rung. The first of a source
 * in a day, week, month or year, in UTC, is kept for that rung's days.
 */
public record Ladder(Map<Rung, Integer> days) {
  /** The longest that a snapshot is locked unless its owner has asked for longer. */
  public static final int DEFAULT_LONGEST_DAYS = 30;

  /** A period of which one snapshot is kept longer. */
  public enum Rung {
    ALL(7, date -> date),
    DAILY(14, date -> date),
    WEEKLY(62, date -> date.with(DayOfWeek.MONDAY)),
    MONTHLY(366, date -> date.withDayOfMonth(1)),
    YEARLY(3653, date -> date.withDayOfYear(1));

    final int usualDays;

    @SuppressWarnings("ImmutableEnumChecker") // These functions have no state.
    private final UnaryOperator<LocalDate> start;

    Rung(int usualDays, UnaryOperator<LocalDate> start) {
      this.usualDays = usualDays;
      this.start = start;
    }

    private boolean spans(long one, long other) {
      return this != ALL && period(one).equals(period(other));
    }

    private LocalDate period(long time) {
      return start.apply(LocalDate.ofEpochDay(time / Times.DAY));
    }
  }

  /** Returns the usual rungs, cut off at so many days. The yearly rung has just that many. */
  public static Ladder upTo(int longestDays) {
    Map<Rung, Integer> days = new EnumMap<>(Rung.class);
    for (Rung rung : Rung.values()) {
      days.put(rung, rung == Rung.YEARLY ? longestDays : Math.min(rung.usualDays, longestDays));
    }
    return new Ladder(days);
  }

  /**
   * Returns when a snapshot that is taken now is to expire, given the others of its source.
   *
   * @throws ConfigException if a rung has no days. To guess would lock data for years unasked, or
   *     let it expire unasked
   */
  public long expiry(long now, List<SnapshotRecord> earlier) {
    List<String> missing = Stream.of(Rung.values())
        .filter(rung -> !days.containsKey(rung))
        .map(rung -> "'" + Spelling.of(rung) + ": " + rung.usualDays + "'")
        .toList();
    ConfigException.require(
        missing.isEmpty(),
        OwnerFolder.FILE
            + " does not say how long to keep snapshots, which nothing can shorten afterwards; under keep-days add "
            + String.join(", ", missing) + ", or other numbers of days, or 0 for none");
    return now
        + Times.DAY
            * days.entrySet().stream()
                .filter(rung -> earlier.stream()
                    .noneMatch(other -> rung.getKey().spans(other.time(), now)
                        && other.expiry() - other.time() >= rung.getValue() * Times.DAY))
                .mapToInt(Map.Entry::getValue)
                .max()
                .orElseThrow();
  }
}
