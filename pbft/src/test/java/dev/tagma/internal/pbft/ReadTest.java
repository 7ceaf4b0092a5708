package dev.tagma.internal.pbft;

import static dev.tagma.internal.pbft.ByzantinePbft.PHASES;
import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.cluster.CheckpointInterval;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.sim.cluster.SimClient;
import dev.tagma.internal.sim.script.ScriptedCluster;
import java.util.List;
import org.junit.jupiter.api.Test;

/** Tests PBFT's one-round reads while some slots have been executed only tentatively. */
class ReadTest {
  private final ScriptedCluster s =
      new ScriptedCluster(ProtocolKind.PBFT, 1, 1, CheckpointInterval.DEFAULT).startAllBut();

  @Test
  void threeStaleAnswersDoNotCompleteARead() {
    completeAWriteCommittedOnlyAtReplica1();
    s.network.drop("1>c");

    SimClient.SimCall read = read();
    ToClient.ReadAnswers stale = s.network.last("3>c", ToClient.ReadAnswers.class);
    assertThat(stale.results().bytes().isEmpty()).isFalse();
    // Replica 2 holds its answer back, because it has executed a slot that has not committed. The
    // script sends the stale answer in its name, which is what replica 2's committed state would
    // give.
    s.injectAtClients(2, stale);
    s.injectAtClients(0, stale);

    assertThat(read.outcome()).isEmpty();
    s.finish();
    s.complete(read);
  }

  @Test
  void theOneReplicaThatCommittedAWriteGivesNoOlderAnswerAfterARestart() {
    completeAWriteCommittedOnlyAtReplica1();
    s.sim.replica(1).cutPower();
    s.network.drop("*>*", PHASES);
    s.start(1).runBriefly();

    read();

    assertThat(answersOf("3")).isNotEmpty();
    assertThat(answersOf("1")).isEmpty();
  }

  @Test
  void aNewViewAnswersNothingUntilItsBaseHasCommitted() {
    s.write(1);
    s.network.drop("*>*", PHASES);
    s.forceViewChange(0, 1);
    assertThat(s.status(2).active()).isTrue();

    SimClient.SimCall read = read();

    assertThat(answersOf("*")).isEmpty();
    s.finish();
    s.complete(read);
  }

  @Test
  void aReadOfATentativeSlotIsAnsweredWhenTheSlotCommits() {
    ByzantinePbft byzantine = new ByzantinePbft(s, 0);
    byzantine.prepareOnlyAtReplica2(List.of(s.batch("a")));
    read();
    assertThat(s.network.sent("2>c", ToClient.ReadAnswers.class)).isEmpty();

    s.network.heal();
    s.runBriefly();

    assertThat(answersOf("2")).extracting(answer -> answer.position().slot()).containsExactly(1L);
  }

  @Test
  void aReadOfATentativeSlotIsRefusedWhenAnotherBatchTakesTheSlot() {
    ByzantinePbft byzantine = new ByzantinePbft(s, 0);
    byzantine.prepareOnlyAtReplica2(List.of(s.batch("a")));
    read();

    byzantine.changeViewWithout(byzantine.emptyViewChange(1), 2);
    s.finish();

    assertThat(s.status(2).rollbacks()).isOne();
    assertThat(s.network.sent("2>c", ToClient.ReadAnswers.class)).hasSize(1);
    assertThat(answersOf("2")).isEmpty();
  }

  /**
   * Completes a write that has committed only at replica 1, with that replica's reply and the
   * Byzantine replica's copy of it.
   */
  private void completeAWriteCommittedOnlyAtReplica1() {
    s.openSessions("w");
    s.network.heal();
    ByzantinePbft byzantine = new ByzantinePbft(s, 0);
    byzantine.commitOnlyAtReplica1(s.call("w"));
    byzantine.echoReplies(1);
    assertThat(s.completed("w")).isTrue();
  }

  private SimClient.SimCall read() {
    SimClient.SimCall read = s.oracle.read(s.client, false);
    s.sim.scheduler().runFor(10);
    return read;
  }

  /** Returns the answers to reads that the given replicas have sent, leaving out refusals. */
  private List<ToClient.ReadAnswers> answersOf(String replicas) {
    return s.network.sent(replicas + ">c", ToClient.ReadAnswers.class).stream()
        .filter(answer -> !answer.results().bytes().isEmpty())
        .toList();
  }
}
