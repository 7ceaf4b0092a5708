package dev.tagma.internal.archive.owner;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.internal.archive.ArchiveTime;
import java.time.DayOfWeek;
import java.time.Instant;
import java.time.OffsetDateTime;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class RetentionPolicyTest {
  @Test
  void twoYearsOfSnapshotsTwiceADayLeaveOneForEachPeriodOfEachTier() {
    RetentionPolicy retention = new RetentionPolicy(Stream.of(RetentionPolicy.Tier.values())
        .collect(Collectors.toMap(tier -> tier, tier -> tier.suggestedDays)));
    List<SnapshotRecord> live = new ArrayList<>();
    long start = Instant.parse("2027-01-01T01:00:00Z").getEpochSecond();
    for (long time = start; time < start + 730 * ArchiveTime.DAY; time += ArchiveTime.DAY / 2) {
      long now = time;
      live.removeIf(record -> record.expiry() <= now);
      live.add(new SnapshotRecord("", now, retention.expiry(now, live), 0, 0, Bytes.EMPTY, null));
    }
    Map<Long, List<String>> byDays = live.stream()
        .collect(Collectors.groupingBy(
            record -> (record.expiry() - record.time()) / ArchiveTime.DAY,
            Collectors.mapping(record -> ArchiveTime.format(record.time()), Collectors.toList())));

    assertThat(byDays.get(3653L)).containsExactly("2027-01-01T01:00:00Z", "2028-01-01T01:00:00Z");
    assertThat(byDays.get(366L)).hasSize(11).allMatch(time -> time.endsWith("-01T01:00:00Z"));
    assertThat(byDays.get(62L))
        .hasSize(9)
        .allMatch(time -> OffsetDateTime.parse(time).getDayOfWeek() == DayOfWeek.MONDAY);
    assertThat(byDays.get(14L)).hasSize(12).allMatch(time -> time.endsWith("T01:00:00Z"));
    assertThat(byDays.get(7L)).hasSize(7).allMatch(time -> time.endsWith("T13:00:00Z"));
  }
}
