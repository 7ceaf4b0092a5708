package dev.tagma.internal.execution.machine;

import static dev.tagma.internal.execution.machine.TestStateMachine.CLIENT;
import static dev.tagma.internal.execution.machine.TestStateMachine.envelope;
import static dev.tagma.internal.execution.machine.TestStateMachine.texts;
import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.execution.SlotExecutor;
import dev.tagma.internal.execution.session.ClientSessions;
import dev.tagma.internal.message.CommitLevel;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.message.Operation;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.message.Result;
import dev.tagma.internal.message.SessionId;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.sim.keys.SimKeys;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Tests that sessions run each operation once and in order, and how limits cut envelopes short. */
class ClientSessionsTest {
  private final List<String> ran = new ArrayList<>();
  private final TestStateMachine machine = new TestStateMachine((command, tx) -> {
    ran.add(command.toUtf8());
    if (command.toUtf8().equals("write much")) {
      IntStream.range(0, 5).forEach(i -> tx.put(Bytes.utf8("k" + i), Bytes.of(new byte[3 << 20])));
    }
    if (command.toUtf8().equals("read much and fail")) {
      tx.put(command, Bytes.of(new byte[3 << 20]));
      throw new IllegalStateException("read "
          + IntStream.range(0, 4).map(i -> tx.get(command).orElseThrow().size()).sum());
    }
    return command.toUtf8().equals("return much") ? Bytes.of(new byte[3 << 20]) : command;
  });

  @Test
  void anEnvelopeOrderedAgainGetsItsOldReplyAndDoesNotRun() {
    Envelope envelope = envelope(0, 0, "a", "b");
    List<SlotExecutor.EnvelopeOutcome> first = machine.execute(envelope);

    machine.restart();

    assertThat(machine.execute(envelope)).isEqualTo(first);
    assertThat(machine.findOutcome(envelope)).isEqualTo(first);
    assertThat(ran).containsExactly("a", "b");
  }

  @Test
  void anEarlyEnvelopeHasNoEffectUntilItIsResent() {
    machine.execute(envelope(0, 0, "a"));

    assertThat(machine.execute(envelope(2, 1, "c"))).isEmpty();
    machine.execute(envelope(1, 1, "b"), envelope(2, 1, "c"));

    assertThat(ran).containsExactly("a", "b", "c");
  }

  @Test
  void anAcknowledgementFreesTheRepliesBelowItAndNoOthers() {
    machine.execute(envelope(0, 0, "a"), envelope(1, 0, "b"), envelope(2, 1, "c"));

    assertThat(machine.execute(envelope(0, 0, "a"))).isEmpty();
    assertThat(texts(machine.findOutcome(envelope(1, 0, "b")).get(0))).containsExactly("b");
    assertThat(ran).containsExactly("a", "b", "c");
  }

  @Test
  void aSessionThatAcknowledgesNothingStallsAndLosesNoReply() {
    int limit = Limits.ENVELOPES_IN_FLIGHT;
    machine.execute(IntStream.rangeClosed(0, limit)
        .mapToObj(i -> envelope(i, 0, "n" + i))
        .toArray(Envelope[]::new));
    assertThat(ran).hasSize(limit);

    machine.execute(envelope(limit, 1, "n" + limit));

    for (int i = 1; i <= limit; i++) {
      assertThat(texts(machine.findOutcome(envelope(i, 0, "any")).get(0))).containsExactly("n" + i);
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"return much", "write much", "read much and fail"})
  void aLimitCutsAnEnvelopeShortAndTheRestRunsLater(String command) {
    SlotExecutor.EnvelopeOutcome cut =
        machine.execute(envelope(0, 0, command, command, "rest")).get(0);
    assertThat(Result.readAll(cut.results().bytes())).hasSize(2);
    assertThat(new ToClient.Reply(
                0,
                new Position(0, cut.slot(), cut.history()),
                CommitLevel.FINAL,
                TestStateMachine.SESSION,
                0,
                cut.results())
            .encode()
            .length)
        .isLessThan(Limits.FRAME_BYTES);

    machine.execute(envelope(2, 2, "rest"));

    assertThat(ran).containsExactly(command, command, "rest");
  }

  @Test
  void aClientThatUsesUpItsWorkLeavesRoomForOthersInTheBatch() {
    Envelope greedy = envelope(0, 0, "write much", "write much");
    Envelope greedyAgain =
        envelope(CLIENT, new SessionId(1, 2), 0, 0, TestStateMachine.command("write much"));
    Envelope modest = envelope(
        SimKeys.WRITERS.get(1), TestStateMachine.SESSION, 0, 0, TestStateMachine.command("modest"));

    machine.execute(greedy, greedyAgain, modest);

    assertThat(ran).containsExactly("write much", "write much", "modest");
  }

  @Test
  void anEvictedSessionNeverReopensAndOtherClientsKeepTheirSessions() {
    ClientId other = SimKeys.WRITERS.get(1);
    machine.execute(
        envelope(0, 0, "a"),
        envelope(other, TestStateMachine.SESSION, 0, 0, TestStateMachine.command("x")));
    machine.execute(IntStream.range(0, ClientSessions.MAX_SESSIONS)
        .mapToObj(i -> envelope(CLIENT, new SessionId(2, i), 0, 0, Operation.NOTHING))
        .toArray(Envelope[]::new));

    machine.restart();

    assertThat(machine.execute(envelope(0, 0, "a"), envelope(1, 1, "b")))
        .hasSize(2)
        .allMatch(TestStateMachine::isExpired);
    machine.execute(envelope(other, TestStateMachine.SESSION, 1, 1, TestStateMachine.command("y")));
    assertThat(ran).containsExactly("a", "x", "y");
  }

  @Test
  void aSessionWhoseStartSlotIsInTheFutureDoesNotOpen() {
    assertThat(machine.execute(
            envelope(CLIENT, new SessionId(1_000, 0), 0, 0, TestStateMachine.command("a"))))
        .singleElement()
        .matches(TestStateMachine::isExpired);
  }

  @Test
  void aReadOnlyClientCanQueryButNotWrite() {
    Operation query = new Operation(Operation.Kind.QUERY, Bytes.EMPTY);

    SlotExecutor.EnvelopeOutcome reply = machine
        .execute(envelope(
            SimKeys.READER, TestStateMachine.SESSION, 0, 0, TestStateMachine.command("a"), query))
        .get(0);

    assertThat(Result.readAll(reply.results().bytes()))
        .extracting(Result::kind)
        .containsExactly(Result.Kind.DENIED, Result.Kind.DONE);
    assertThat(ran).isEmpty();
  }

  @Test
  void copiesOfAnEnvelopeInOneBatchGetItsLargeReplyOnlyAFewTimes() {
    TestStateMachine large =
        new TestStateMachine((command, tx) -> Bytes.of(new byte[Limits.PAYLOAD_BYTES]));
    Envelope envelope = TestStateMachine.envelope(0, 0, "a");
    large.execute(envelope);

    assertThat(large.execute(Collections.nCopies(1_000, envelope).toArray(Envelope[]::new)))
        .hasSize(1);
  }
}
