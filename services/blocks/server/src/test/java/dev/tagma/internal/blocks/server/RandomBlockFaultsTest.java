package dev.tagma.internal.blocks.server;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.TimeUnit;
import java.util.stream.Collectors;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

class RandomBlockFaultsTest {
  private static final long SEEDS = Long.getLong("tagma.seeds", 100);

  @Test
  @Timeout(value = 1, unit = TimeUnit.HOURS)
  void callsAreLinearizableAndEndWhateverTheFaults() {
    Map<RandomBlockRun.Event, Long> reached = LongStream.range(0, SEEDS)
        .parallel()
        .mapToObj(RandomBlockFaultsTest::run)
        .flatMap(Set::stream)
        .collect(Collectors.groupingBy(event -> event, TreeMap::new, Collectors.counting()));
    System.out.println("Of " + SEEDS + " runs, so many reached each event: " + reached);
    assertThat(reached).containsOnlyKeys(RandomBlockRun.Event.values());
  }

  @Test
  void aSeedGivesTheSameRunAgain() {
    assertThat(LongStream.range(0, 5).mapToObj(RandomBlockFaultsTest::run).toList())
        .isEqualTo(LongStream.range(0, 5).mapToObj(RandomBlockFaultsTest::run).toList());
  }

  private static Set<RandomBlockRun.Event> run(long seed) {
    try {
      return new RandomBlockRun(seed).run();
    } catch (RuntimeException | AssertionError e) {
      throw new AssertionError("seed " + seed + " failed: " + e, e);
    }
  }
}
