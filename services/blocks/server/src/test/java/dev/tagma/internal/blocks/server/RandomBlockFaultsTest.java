package dev.tagma.internal.blocks.server;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.EnumSet;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.TimeUnit;
import java.util.stream.Collectors;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/**
 * Randomised tests of the block store in the simulator, with one {@link RandomBlockRun} for each
 * seed. The system property {@code tagma.seeds} sets the number of seeds.
 */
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
    assertThat(reached)
        .containsOnlyKeys(EnumSet.complementOf(EnumSet.of(RandomBlockRun.Event.COMMIT_FENCED)));
  }

  @Test
  @Timeout(value = 1, unit = TimeUnit.HOURS)
  @Tag("long")
  void rewritesKeepCallsLinearizableWhateverTheFaults() {
    // Runs with rewrites take longer, because their calls can time out, so their number is capped.
    assertThat(LongStream.range(0, Math.min(SEEDS, 3_000))
            .parallel()
            .mapToObj(seed -> run(seed, true))
            .flatMap(Set::stream)
            .toList())
        .contains(RandomBlockRun.Event.COMMIT_FENCED);
  }

  @Test
  void aSeedGivesTheSameRunAgain() {
    assertThat(LongStream.range(0, 5).mapToObj(RandomBlockFaultsTest::run).toList())
        .isEqualTo(LongStream.range(0, 5).mapToObj(RandomBlockFaultsTest::run).toList());
  }

  private static Set<RandomBlockRun.Event> run(long seed) {
    return run(seed, false);
  }

  private static Set<RandomBlockRun.Event> run(long seed, boolean rewrites) {
    try {
      return new RandomBlockRun(seed, rewrites).run();
    } catch (RuntimeException | AssertionError e) {
      throw new AssertionError("seed " + seed + " failed: " + e, e);
    }
  }
}
