package dev.tagma.internal.minbft;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Cadence;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.message.Result;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.message.ToReplica;
import dev.tagma.internal.minbft.Header.Commit;
import dev.tagma.internal.script.Actor;
import dev.tagma.internal.script.Script;
import dev.tagma.internal.sim.SimClient;
import dev.tagma.internal.sim.SimKeys;
import dev.tagma.internal.sim.SimReplica;
import dev.tagma.internal.util.Halt;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.EnumSource;

/** What the protocols with a USIG owe to their streams, across restarts and liars. */
@ParameterizedClass(name = "{0}")
@EnumSource(names = {"MINBFT", "MINZYZZYVA"})
class CounterTest {
  private final ProtocolKind protocol;
  private final Script s;

  CounterTest(ProtocolKind protocol) {
    this.protocol = protocol;
    s = Script.withTimers(protocol, 1).startAllBut();
    s.write(1);
    s.settle();
  }

  @Test
  void aReplicaRefusesAUsigThatIsBehindOrAheadOfItsLog() {
    s.write(3);
    s.settle();
    SimReplica replica = s.sim.replica(1);
    long spent = replica.counterValuesSpent();

    replica.kill();
    replica.replaceUsig(s.sim.keys().usig(replica.id(), spent - 1));
    assertThatThrownBy(replica::start)
        .isInstanceOf(Halt.class)
        .hasMessageContaining("behind the log");

    replica.kill();
    replica.replaceUsig(s.sim.keys().usig(replica.id(), spent + 1));
    assertThatThrownBy(replica::start)
        .isInstanceOf(Halt.class)
        .hasMessageContaining("must not vote again");
  }

  @Test
  void whatARestartedBackupTakesFromAFaultyStreamTheOtherTakesToo() {
    s.write(Script.INTERVAL - 2);
    s.settle();
    Faulty liar = new Faulty(s, 0);
    s.sim.replica(1).kill();
    s.start(1);

    // A pause at votes that do not rise would hold only replica 2, which remembers the slot before
    // the mark.
    liar.send(liar.certify(new Commit(new Position(0, 1, liar.tip.history()))), 1);
    SimClient.Pending call = s.oracle.write(s.client, false, 0);
    liar.propose(
        Script.batch(s.now(), s.wires.last("c>*", ToReplica.Submit.class).envelope()), 1);

    s.complete(call);
  }

  @Test
  void aPrimaryThatVotesOnceForAFarSlotAndThenBehavesIsReplaced() {
    Faulty liar = new Faulty(s, 0);
    liar.send(liar.certify(new Commit(new Position(0, 1L << 60, liar.tip.history()))), 1, 2);
    s.sim.scheduler().every(10, () -> true, () -> liar.propose(s.batch(), 1, 2));

    assertThat(s.millisOf(() -> s.write(1))).isLessThan(3_000);
    assertThat(s.sim.replica(1).disk().bytes()).isLessThan(1024L * Script.WINDOW);
  }

  @Test
  void aRestartedReplicaAnswersNoOneRoundReadUntilItsWholeLogHasRun() {
    Script five = new Script(protocol, 2).start(0, 1, 2);
    five.write(1);
    five.depose(0, 1);
    five.sim.replicas().forEach(SimReplica::kill);
    Actor reader = five.start(2).actor(SimKeys.READER);

    reader.sendBytes(new ToReplica.Read(1, List.of(Bytes.EMPTY)).encode(), 2);
    five.settle();
    five.start(0, 1).settle();
    reader.sendBytes(new ToReplica.Read(2, List.of(Bytes.EMPTY)).encode(), 2);
    five.settle();

    assertThat(five.wires.sent("2>c", ToClient.Answers.class))
        .extracting(answer -> Result.readAll(answer.results().bytes()).size())
        .containsExactly(0, 1);
  }

  @Test
  void checkpointsThatFallDueByBytesInsideOneBundleDoNotStallItsMark() {
    Script tiny = new Script(protocol, 1, 1, new Cadence(1, 1)).start(0, 1);
    List<SimClient> clients = Stream.generate(
            () -> tiny.sim.newClient(SimKeys.WRITERS.get(1), 120_000))
        .limit(12)
        .toList();

    List<SimClient.Pending> calls = clients.stream()
        .map(client -> tiny.oracle.write(client, false, 3 << 20))
        .toList();

    calls.forEach(tiny::complete);
  }
}
