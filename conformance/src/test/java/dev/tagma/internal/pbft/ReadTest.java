package dev.tagma.internal.pbft;

import static dev.tagma.internal.pbft.Faulty.PHASES;
import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.cluster.Cadence;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.script.Script;
import dev.tagma.internal.sim.SimClient;
import java.util.List;
import org.junit.jupiter.api.Test;

/** One-round reads, while slots are tentative. */
class ReadTest {
  private final Script s = new Script(ProtocolKind.PBFT, 1, 1, Cadence.DEFAULT).startAllBut();

  @Test
  void threeStaleAnswersDoNotCompleteARead() {
    completeWithTheLiarAndReplicaOne();
    s.wires.drop("1>c");

    SimClient.Pending read = read();
    ToClient.Answers stale = s.wires.last("3>c", ToClient.Answers.class);
    assertThat(stale.results().bytes().isEmpty()).isFalse();
    // Replica 2 holds its own answer back. This is the one that its committed state would give.
    s.tellClients(2, stale);
    s.tellClients(0, stale);

    assertThat(read.outcome()).isEmpty();
    s.finish();
    s.complete(read);
  }

  @Test
  void theOneReplicaThatCommittedAWriteGivesNoOlderAnswerAfterARestart() {
    completeWithTheLiarAndReplicaOne();
    s.sim.replica(1).cutPower();
    s.wires.drop("*>*", PHASES);
    s.start(1).settle();

    read();

    assertThat(answersOf("3")).isNotEmpty();
    assertThat(answersOf("1")).isEmpty();
  }

  @Test
  void aNewViewAnswersNothingUntilItsBaseHasCommitted() {
    s.write(1);
    s.wires.drop("*>*", PHASES);
    s.depose(0, 1);
    assertThat(s.status(2).active()).isTrue();

    SimClient.Pending read = read();

    assertThat(answersOf("*")).isEmpty();
    s.finish();
    s.complete(read);
  }

  @Test
  void anAnswerFromATentativeSlotIsSentWhenThatCommits() {
    Faulty liar = new Faulty(s, 0);
    liar.prepareOnlyAtTwo(List.of(s.batch("a")));
    read();
    assertThat(s.wires.sent("2>c", ToClient.Answers.class)).isEmpty();

    s.wires.heal();
    s.settle();

    assertThat(answersOf("2")).extracting(answer -> answer.position().slot()).containsExactly(1L);
  }

  @Test
  void anAnswerFromATentativeSlotIsRefusedWhenAnotherBatchTakesThat() {
    Faulty liar = new Faulty(s, 0);
    liar.prepareOnlyAtTwo(List.of(s.batch("a")));
    read();

    liar.build(liar.showNothing(1), 2);
    s.finish();

    assertThat(s.status(2).rollbacks()).isOne();
    assertThat(s.wires.sent("2>c", ToClient.Answers.class)).hasSize(1);
    assertThat(answersOf("2")).isEmpty();
  }

  private void completeWithTheLiarAndReplicaOne() {
    s.open("w");
    s.wires.heal();
    Faulty liar = new Faulty(s, 0);
    liar.commitOnlyAtOne(s.call("w"));
    liar.echoReplies(1);
    assertThat(s.completed("w")).isTrue();
  }

  private SimClient.Pending read() {
    SimClient.Pending read = s.oracle.read(s.client, false);
    s.sim.scheduler().runFor(10);
    return read;
  }

  /** Returns those that are no refusals. */
  private List<ToClient.Answers> answersOf(String replicas) {
    return s.wires.sent(replicas + ">c", ToClient.Answers.class).stream()
        .filter(answer -> !answer.results().bytes().isEmpty())
        .toList();
  }
}
