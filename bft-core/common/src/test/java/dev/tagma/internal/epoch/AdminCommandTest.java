package dev.tagma.internal.epoch;

import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.internal.cluster.ExecutionRules;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.message.Operation;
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

  /** Release 0.1.0 orders this operation and fails it, so a replay must fail it too. */
  @Test
  void anUpgradeUnderTheOperationKindOfVersion1Fails() {
    assertError(
        new Encoder().tag(AdminCommand.RECONFIGURE).value(ExecutionRules.LATEST),
        ExecutionRules.VERSION_1,
        "it has execution version 2, and this release runs 1; use the release that wrote it");
  }

  @Test
  void theCommandThatSetsTheTimeIsUnknownUnderExecutionVersion1() {
    assertError(
        new Encoder().tag(AdminCommand.RECONFIGURE_WITH_TIME),
        ExecutionRules.VERSION_1,
        "unknown decree 3");
  }

  private static void assertError(Encoder command, ExecutionRules rules, String error) {
    assertThatThrownBy(() -> AdminCommand.decode(
            new Operation(Operation.Kind.ADMIN_COMMAND, command.toBytes()), rules))
        .isInstanceOf(MalformedException.class)
        .hasMessage(error);
  }
}
