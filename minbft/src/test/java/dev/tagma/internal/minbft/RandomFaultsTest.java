package dev.tagma.internal.minbft;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.sim.RandomRun;
import java.util.List;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** More seeds: {@code mvn verify -pl minbft -am -Psoak}, or {@code -Dseeds=N -DfirstSeed=S}. */
class RandomFaultsTest {
  private static final long SEEDS = Long.getLong("tagma.seeds", 300);
  private static final long FIRST_SEED = Long.getLong("firstSeed", 0);

  @ParameterizedTest(name = "f={0}")
  @CsvSource({"1, 1", "2, 5"})
  void crashesAndPowerCutsBreakNoProperty(int f, int share) {
    List<RandomRun.Report> reports = LongStream.range(
            FIRST_SEED, FIRST_SEED + Math.max(50, SEEDS / share))
        .parallel()
        .mapToObj(seed -> RandomRun.run(ProtocolKind.MINBFT, f, seed))
        .toList();

    int half = reports.size() / 2;
    assertThat(reports.stream().filter(run -> run.commands() > 50).count())
        .as("runs with work")
        .isGreaterThan(half);
    assertThat(reports.stream().filter(run -> run.checkpointSlot() > 20).count())
        .as("runs with checkpoints")
        .isGreaterThan(half);
    assertThat(reports.stream().filter(run -> run.blackouts() > 0).count())
        .as("runs with a blackout")
        .isGreaterThan(half);
    assertThat(reports.stream().filter(run -> run.tornLogs() > 0).count())
        .as("runs with a torn log")
        .isGreaterThan(half);
  }

  @Test
  void aSeedReplaysExactly() {
    RandomRun.Report first = RandomRun.run(ProtocolKind.MINBFT, 1, 7);

    assertThat(RandomRun.run(ProtocolKind.MINBFT, 1, 7)).isEqualTo(first);
    assertThat(RandomRun.run(ProtocolKind.MINBFT, 1, 8).fingerprint())
        .isNotEqualTo(first.fingerprint());
  }
}
