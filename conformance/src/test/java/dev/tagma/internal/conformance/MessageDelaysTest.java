package dev.tagma.internal.conformance;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.sim.LatencyMeasurement;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/**
 * A test of how many one-way message delays a write and a read take from the call to its result,
 * for each protocol, with and without backups that are down.
 */
class MessageDelaysTest {
  /**
   * Each row holds the protocol, f, the number of backups that are down, and the expected delays of
   * a write and of a read.
   */
  @ParameterizedTest(name = "{0}, f={1}, {2} down")
  @CsvSource({
    "PBFT, 1, 0, 4, 2", "PBFT, 2, 0, 4, 2", "PBFT, 1, 1, 4, 4",
    "ZYZZYVA, 1, 0, 3, 2", "ZYZZYVA, 2, 0, 3, 2", "ZYZZYVA, 1, 1, 4, 4",
    "ZYZZYVA5, 1, 0, 3, 2", "ZYZZYVA5, 1, 1, 3, 2", "ZYZZYVA5, 2, 2, 3, 2",
    "MINZYZZYVA, 1, 0, 3, 2", "MINZYZZYVA, 2, 0, 3, 2", "MINZYZZYVA, 1, 1, 4, 4",
    "MINBFT, 1, 0, 3, 2", "MINBFT, 2, 0, 4, 2", "MINBFT, 1, 1, 4, 4"
  })
  void aWriteAndAReadTakeTheExpectedNumberOfMessageDelays(
      ProtocolKind protocol, int f, int down, long write, long read) {
    assertThat(LatencyMeasurement.countMessageDelays(protocol, f, down))
        .containsExactly(write, read);
  }
}
