package dev.tagma.internal.minbft;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.CheckpointInterval;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.error.FatalException;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.message.Result;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.message.ToReplica;
import dev.tagma.internal.minbft.StreamMessage.Commit;
import dev.tagma.internal.sim.cluster.SimClient;
import dev.tagma.internal.sim.cluster.SimReplica;
import dev.tagma.internal.sim.keys.SimKeys;
import dev.tagma.internal.sim.script.ScriptedCluster;
import dev.tagma.internal.sim.script.ScriptedSender;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.EnumSource;

/**
 * Tests that MinBFT and MinZyzzyva keep their streams consistent and bounded, across restarts and
 * with Byzantine replicas.
 */
@ParameterizedClass(name = "{0}")
@EnumSource(names = {"MINBFT", "MINZYZZYVA"})
class UsigStreamTest {
  private final ProtocolKind protocol;
  private final ScriptedCluster s;

  UsigStreamTest(ProtocolKind protocol) {
    this.protocol = protocol;
    s = ScriptedCluster.withTimers(protocol, 1).startAllBut();
    s.write(1);
    s.runBriefly();
  }

  @Test
  void aReplicaRefusesAUsigThatIsBehindOrAheadOfItsLog() {
    s.write(3);
    s.runBriefly();
    SimReplica replica = s.sim.replica(1);
    long spent = replica.counterValuesSpent();

    replica.kill();
    replica.replaceUsig(s.sim.keys().usig(replica.id(), spent - 1));
    assertThatThrownBy(replica::start)
        .isInstanceOf(FatalException.class)
        .hasMessageContaining("behind the log");

    replica.kill();
    replica.replaceUsig(s.sim.keys().usig(replica.id(), spent + 1));
    assertThatThrownBy(replica::start)
        .isInstanceOf(FatalException.class)
        .hasMessageContaining("must not vote again");
  }

  @Test
  void whatARestartedBackupDeliversFromAFaultyStreamTheOtherBackupDeliversToo() {
    s.write(ScriptedCluster.INTERVAL - 2);
    s.runBriefly();
    ByzantineMinBft byzantine = new ByzantineMinBft(s, 0);
    s.sim.replica(1).kill();
    s.start(1);

    // This vote is for a lower slot than the primary's earlier votes. If streams paused at such a
    // vote, only replica 2 would pause, because the restarted replica 1 has forgotten the votes
    // before the truncation point.
    byzantine.send(byzantine.certify(new Commit(new Position(0, 1, byzantine.tip.history()))), 1);
    SimClient.SimCall call = s.oracle.write(s.client, false, 0);
    byzantine.propose(
        ScriptedCluster.batch(
            s.now(), s.network.last("c>*", ToReplica.Submit.class).envelope()),
        1);

    s.complete(call);
  }

  @Test
  void aPrimaryThatVotesOnceForAFarSlotAndThenBehavesIsReplaced() {
    ByzantineMinBft byzantine = new ByzantineMinBft(s, 0);
    byzantine.send(
        byzantine.certify(new Commit(new Position(0, 1L << 60, byzantine.tip.history()))), 1, 2);
    s.sim.scheduler().every(10, () -> true, () -> byzantine.propose(s.batch(), 1, 2));

    assertThat(s.millisOf(() -> s.write(1))).isLessThan(3_000);
    assertThat(s.sim.replica(1).disk().bytes()).isLessThan(1024L * ScriptedCluster.WINDOW);
  }

  @Test
  void aRestartedReplicaAnswersNoOneRoundReadUntilItsWholeHistoryHasRun() {
    ScriptedCluster five = new ScriptedCluster(protocol, 2).start(0, 1, 2);
    five.write(1);
    five.forceViewChange(0, 1);
    five.sim.replicas().forEach(SimReplica::kill);
    ScriptedSender reader = five.start(2).newSender(SimKeys.READER);

    reader.sendBytes(new ToReplica.Read(1, List.of(Bytes.EMPTY)).encode(), 2);
    five.runBriefly();
    five.start(0, 1).runBriefly();
    reader.sendBytes(new ToReplica.Read(2, List.of(Bytes.EMPTY)).encode(), 2);
    five.runBriefly();

    assertThat(five.network.sent("2>c", ToClient.ReadAnswers.class))
        .extracting(answer -> Result.readAll(answer.results().bytes()).size())
        .containsExactly(0, 1);
  }

  @Test
  @Tag("long")
  void checkpointsThatFallDueByBytesInsideOneBundleDoNotStallTruncation() {
    ScriptedCluster tiny =
        new ScriptedCluster(protocol, 1, 1, new CheckpointInterval(1, 1)).start(0, 1);
    List<SimClient> clients = Stream.generate(
            () -> tiny.sim.newClient(SimKeys.WRITERS.get(1), 120_000))
        .limit(12)
        .toList();

    List<SimClient.SimCall> calls = clients.stream()
        .map(client -> tiny.oracle.write(client, false, 3 << 20))
        .toList();

    calls.forEach(tiny::complete);
  }
}
