package dev.tagma.internal.minbft;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.sim.Campaign;
import dev.tagma.internal.sim.Oracle;
import dev.tagma.internal.sim.RandomRun;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The first seeds of the simulator. {@code tagma sim} runs more. */
class RandomFaultsTest {
  private static final long SEEDS = Long.getLong("tagma.seeds", 400);

  @ParameterizedTest(name = "f={0}")
  @CsvSource({"1, 1", "2, 10"})
  void faultsAndLiesBreakNoPropertyAndReachTheRarePaths(int f, int share) {
    Campaign campaign = Campaign.run(ProtocolKind.MINBFT, f, 1, Math.max(60, SEEDS / share));

    assertThat(campaign.failures()).isEmpty();
    assertThat(campaign.commands()).isGreaterThan(50 * campaign.runs());
    assertThat(campaign.coverage().values()).allMatch(runs -> runs > 0);
    assertThat(List.of(
            RandomRun.Event.VIEW_CHANGE,
            RandomRun.Event.STATE_TRANSFER,
            RandomRun.Event.RESUMPTION,
            RandomRun.Event.BYZANTINE_REPLICA))
        .allMatch(event -> campaign.coverage().get(event) > campaign.runs() / 5);
  }

  /**
   * A seed's run changes with the code, so what each of these found also has a script of its own.
   */
  @ParameterizedTest(name = "f={0}, seed {1}")
  @CsvSource({
    "1, 638",
    "1, 2504",
    "1, 5486",
    "1, 11476",
    "2, 18",
    "2, 94",
    "2, 254",
    "2, 286",
    "2, 407",
    "2, 422",
    "2, 739"
  })
  void aSeedThatOnceFailedPasses(int f, long seed) {
    assertThat(run(f, seed).commands()).isPositive();
  }

  @Test
  void aSeedReplaysExactly() {
    RandomRun.Report first = run(1, 7);

    assertThat(run(1, 7)).isEqualTo(first);
    assertThat(run(1, 8).fingerprint()).isNotEqualTo(first.fingerprint());
  }

  private static RandomRun.Report run(int f, long seed) {
    return new RandomRun(ProtocolKind.MINBFT, f, seed, new Oracle()).run();
  }
}
