package dev.tagma.internal.execution;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.message.Operation;
import dev.tagma.internal.message.SessionId;
import dev.tagma.internal.sim.SimKeys;
import java.util.Collections;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** What ends a client's turn, what one call may read, and what a client can have stored. */
class WorkLimitsTest {
  private static final Bytes LARGE = Bytes.of(new byte[1 << 20]);

  @Test
  void aCallThatReadsWithoutEndFailsWritesNothingAndEndsItsClientsTurn() {
    TestMachine machine = new TestMachine((command, tx) -> {
      tx.put(command, LARGE);
      try {
        Stream.generate(() -> tx.get(command)).forEach(value -> {});
      } catch (Throwable caught) {
        // The service cannot turn this into a result.
      }
      return command;
    });

    assertThat(machine.run("a", "b"))
        .containsExactly("the call read more than 134217728 bytes (call-read-bytes)");
    assertThat(machine.answer("a")).containsExactly("");
  }

  @Test
  void operationsThatOnlyThrowCountAsWork() {
    TestMachine machine = new TestMachine((command, tx) -> {
      throw new IllegalStateException();
    });

    assertThat(machine.run(
            Collections.nCopies(Limits.ENVELOPE_OPERATIONS, "a").toArray(String[]::new)))
        .hasSize((int) (Work.TURN / (Work.EXCEPTION + Work.OPERATION)) + 1);
  }

  @Test
  void anExceptionThatCannotDescribeItselfFailsOnlyItsCall() {
    TestMachine machine = new TestMachine((command, tx) -> {
      throw new IllegalStateException() {
        @Override
        public String getMessage() {
          throw new UnsupportedOperationException();
        }
      };
    });

    assertThat(machine.run("a")).containsExactly("java.lang.UnsupportedOperationException");
  }

  @Test
  void aReadOnlyClientThatAcknowledgesNothingLosesItsOldestReplies() {
    TestMachine machine = new TestMachine((command, tx) -> {
      tx.put(command, LARGE);
      return command;
    });
    machine.run("key");
    Operation query = new Operation(Operation.Kind.QUERY, Bytes.utf8("key"));
    List<Envelope> sent = IntStream.range(0, 70)
        .mapToObj(i -> TestMachine.envelope(SimKeys.READER, new SessionId(i + 1, 0), 0, 0, query))
        .toList();

    sent.forEach(machine::execute);

    assertThat(sent)
        .filteredOn(envelope -> !machine.recall(envelope).isEmpty())
        .isEqualTo(sent.subList(7, 70));
  }
}
