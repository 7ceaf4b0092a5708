package dev.tagma.internal.epoch;

import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.internal.cluster.ExecutionRules;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.codec.MalformedException;
import org.junit.jupiter.api.Test;

/**
 * Tests that pin the errors of admin commands which cannot be read. Such an error is the command's
 * result, so a log replays correctly only if every release gives the same text.
 */
class AdminCommandTest {
  @Test
  void theErrorForAnUnknownExecutionVersionDependsOnlyOnTheEpochsVersion() {
    Encoder command = new Encoder().tag(AdminCommand.RECONFIGURE).number(99);

    assertError(
        command,
        ExecutionRules.VERSION_1,
        "it has execution version 99, and this release runs 1; use the release that wrote it");
    assertError(
        command,
        ExecutionRules.LATEST,
        "it has execution version 99, and this release runs 2; use the release that wrote it");
  }

  @Test
  void theCommandThatSetsTheTimeIsUnknownUnderExecutionVersion1() {
    assertError(
        new Encoder().tag(AdminCommand.RECONFIGURE_WITH_TIME),
        ExecutionRules.VERSION_1,
        "unknown decree 3");
  }

  private static void assertError(Encoder command, ExecutionRules rules, String error) {
    assertThatThrownBy(() -> Decoder.decode(command.toArray(), in -> AdminCommand.read(in, rules)))
        .isInstanceOf(MalformedException.class)
        .hasMessage(error);
  }
}
