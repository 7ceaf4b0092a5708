package dev.tagma.internal.execution.machine;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.internal.epoch.AdminCommand;
import dev.tagma.internal.epoch.ConfigBuilder;
import dev.tagma.internal.sim.keys.SimKeys;
import java.util.OptionalLong;
import org.junit.jupiter.api.Test;

/** Tests what admin commands do to the state machine. */
class AdminCommandExecutorTest {
  @Test
  void anAdminCommandThatIsRolledBackInTheMiddleOfItsSlotDoesNotSetTheTime() {
    TestStateMachine machine = new TestStateMachine((command, tx) -> {
      if (command.toUtf8().equals("overflow")) {
        throw new StackOverflowError();
      }
      return Bytes.utf8(Long.toString(tx.time().toEpochMilli()));
    });
    AdminCommand setTime = new AdminCommand.Reconfigure(
        new ConfigBuilder(TestStateMachine.KEYS.cluster()).buildChange(),
        100,
        OptionalLong.of(1_000));
    machine.time = 9_000;
    machine.executeUntilStop(TestStateMachine.envelope(
        SimKeys.ADMIN,
        TestStateMachine.SESSION,
        0,
        0,
        setTime.toOperation(),
        TestStateMachine.command("overflow")));

    machine.rollBack();
    machine.execute();
    machine.time = 0;

    assertThat(machine.run("time")).containsExactly("9000");
  }
}
