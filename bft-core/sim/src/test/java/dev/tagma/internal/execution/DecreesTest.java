package dev.tagma.internal.execution;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.internal.epoch.Decree;
import dev.tagma.internal.epoch.Draft;
import dev.tagma.internal.sim.SimKeys;
import java.util.OptionalLong;
import org.junit.jupiter.api.Test;

class DecreesTest {
  @Test
  void aDecreeThatIsRolledBackInTheMiddleOfItsSlotDoesNotSetTheTime() {
    TestMachine machine = new TestMachine((command, tx) -> {
      if (command.toUtf8().equals("overflow")) {
        throw new StackOverflowError();
      }
      return Bytes.utf8(Long.toString(tx.time().toEpochMilli()));
    });
    Decree setTime = new Decree.Reconfigure(
        new Draft(TestMachine.KEYS.cluster()).change(), 100, OptionalLong.of(1_000));
    machine.time = 9_000;
    machine.executeUntilStop(TestMachine.envelope(
        SimKeys.ADMIN,
        TestMachine.SESSION,
        0,
        0,
        setTime.toOperation(),
        TestMachine.command("overflow")));

    machine.rollBack();
    machine.execute();
    machine.time = 0;

    assertThat(machine.run("time")).containsExactly("9000");
  }
}
