package dev.tagma.internal.execution.machine;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.execution.call.WorkCosts;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.message.Operation;
import dev.tagma.internal.message.SessionId;
import dev.tagma.internal.sim.keys.SimKeys;
import java.util.Collections;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/**
 * Tests the limits on a client's work in a slot, on what one call may read, and on a client's
 * cached replies.
 */
class WorkLimitsTest {
  private static final Bytes LARGE = Bytes.of(new byte[1 << 20]);

  @Test
  void aCallThatReadsWithoutEndFailsWritesNothingAndEndsItsClientsTurn() {
    TestStateMachine machine = new TestStateMachine((command, tx) -> {
      tx.put(command, LARGE);
      try {
        Stream.generate(() -> tx.get(command)).forEach(value -> {});
      } catch (Throwable caught) {
        // Catching the error must not let the service return a result.
      }
      return command;
    });

    assertThat(machine.run("a", "b"))
        .containsExactly("the call read more than 134217728 bytes (call-read-bytes)");
    assertThat(machine.answer("a")).containsExactly("");
  }

  @Test
  void operationsThatOnlyThrowCountAsWork() {
    TestStateMachine machine = new TestStateMachine((command, tx) -> {
      throw new IllegalStateException();
    });

    assertThat(machine.run(
            Collections.nCopies(Limits.ENVELOPE_OPERATIONS, "a").toArray(String[]::new)))
        .hasSize((int) (WorkCosts.TURN_LIMIT / (WorkCosts.EXCEPTION + WorkCosts.OPERATION)) + 1);
  }

  @Test
  void anExceptionThatCannotDescribeItselfFailsOnlyItsCall() {
    TestStateMachine machine = new TestStateMachine((command, tx) -> {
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
    TestStateMachine machine = new TestStateMachine((command, tx) -> {
      tx.put(command, LARGE);
      return command;
    });
    machine.run("key");
    Operation query = new Operation(Operation.Kind.QUERY, Bytes.utf8("key"));
    List<Envelope> sent = IntStream.range(0, 70)
        .mapToObj(
            i -> TestStateMachine.envelope(SimKeys.READER, new SessionId(i + 1, 0), 0, 0, query))
        .toList();

    sent.forEach(machine::execute);

    assertThat(sent)
        .filteredOn(envelope -> !machine.findOutcome(envelope).isEmpty())
        .isEqualTo(sent.subList(7, 70));
  }
}
