package dev.tagma.internal.archive.owner;

import dev.tagma.internal.archive.ArchiveTime;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.yaml.EnumNames;
import java.time.DayOfWeek;
import java.time.LocalDate;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;

/**
 * The rule for how long a new snapshot is kept. Every snapshot is kept for the days of the tier
 * {@code ALL}. A source's first snapshot in a day, week, month or year, in UTC, is kept for the
 * days of that tier if they are more.
 *
 * <p>For example, with 7 days for all, 14 for daily and 62 for weekly, the first snapshot of a week
 * is kept for 62 days, the first of any other day for 14, and the rest for 7. This is the ladder of
 * backups in SafeStore (Kotla, 2008), section 5.5.1, which keeps the last snapshot of each period
 * instead.
 */
public record RetentionPolicy(Map<Tier, Integer> days) {
  /**
   * The most days for which a snapshot is kept, unless its owner has asked for more. The default is
   * short because nothing can shorten a snapshot's life afterwards.
   */
  public static final int DEFAULT_LONGEST_DAYS = 30;

  /**
   * A kind of calendar period whose first snapshot is kept longer, or {@code ALL} for every
   * snapshot. The names are the keys under {@code keep-days} in {@code archive.yaml}.
   */
  public enum Tier {
    ALL(7, date -> date),
    DAILY(14, date -> date),
    WEEKLY(62, date -> date.with(DayOfWeek.MONDAY)),
    MONTHLY(366, date -> date.withDayOfMonth(1)),
    YEARLY(3653, date -> date.withDayOfYear(1));

    /** The tier's days in a policy that keeps yearly snapshots for ten years. */
    final int suggestedDays;

    @SuppressWarnings("ImmutableEnumChecker") // These functions have no state.
    private final UnaryOperator<LocalDate> periodStart;

    Tier(int suggestedDays, UnaryOperator<LocalDate> periodStart) {
      this.suggestedDays = suggestedDays;
      this.periodStart = periodStart;
    }

    private boolean inSamePeriod(long one, long other) {
      return this != ALL && periodOf(one).equals(periodOf(other));
    }

    private LocalDate periodOf(long time) {
      return periodStart.apply(LocalDate.ofEpochDay(time / ArchiveTime.DAY));
    }
  }

  /**
   * Returns a policy in which each tier has its suggested days, but at most {@code longestDays}.
   * The yearly tier has exactly {@code longestDays}. For example, 30 gives 7, 14, 30, 30 and 30
   * days.
   */
  public static RetentionPolicy upTo(int longestDays) {
    Map<Tier, Integer> days = new EnumMap<>(Tier.class);
    for (Tier tier : Tier.values()) {
      days.put(tier, tier == Tier.YEARLY ? longestDays : Math.min(tier.suggestedDays, longestDays));
    }
    return new RetentionPolicy(days);
  }

  /**
   * Returns the expiry of a snapshot that is taken now. A tier applies unless an earlier snapshot
   * of the same period already has a life of at least that tier's days, and the longest tier that
   * applies decides.
   *
   * @param earlier the other snapshots of the same source
   * @throws ConfigException if the policy lacks a tier. A guess could lock data for years, or let
   *     it expire, against the owner's wish
   */
  public long expiry(long now, List<SnapshotRecord> earlier) {
    List<String> missing = Stream.of(Tier.values())
        .filter(tier -> !days.containsKey(tier))
        .map(tier -> "'" + EnumNames.of(tier) + ": " + tier.suggestedDays + "'")
        .toList();
    ConfigException.require(
        missing.isEmpty(),
        OwnerFolder.FILE
            + " does not say how long to keep snapshots, which nothing can shorten afterwards; under keep-days add "
            + String.join(", ", missing) + ", or other numbers of days, or 0 for none");
    return now
        + ArchiveTime.DAY
            * days.entrySet().stream()
                .filter(tier -> earlier.stream()
                    .noneMatch(other -> tier.getKey().inSamePeriod(other.time(), now)
                        && other.expiry() - other.time() >= tier.getValue() * ArchiveTime.DAY))
                .mapToInt(Map.Entry::getValue)
                .max()
                .orElseThrow();
  }
}
