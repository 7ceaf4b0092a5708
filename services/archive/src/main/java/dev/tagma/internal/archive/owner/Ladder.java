package dev.tagma.internal.archive.owner;

import dev.tagma.internal.archive.Times;
import java.time.DayOfWeek;
import java.time.LocalDate;
import java.util.List;
import java.util.Map;
import java.util.function.UnaryOperator;

/**
 * How long snapshots are kept. Each is kept for the days of the first rung. The first of a source
 * in a day, week, month or year, in UTC, is kept for that rung's days.
 */
public record Ladder(Map<Rung, Integer> days) {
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

  /** Returns when a snapshot that is taken now is to expire, given the others of its source. */
  public long expiry(long now, List<SnapshotRecord> earlier) {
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
