package dev.tagma.internal.conformance;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.cluster.Cadence;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.message.Firmness;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.message.SessionId;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.message.ToReplica;
import dev.tagma.internal.replica.PeerMessage;
import dev.tagma.internal.script.Script;
import dev.tagma.internal.sim.SimClient;
import dev.tagma.internal.sim.SimKeys;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Consumer;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/**
 * What the protocols that run slots before they are final share: the client's two paths, and
 * rollback.
 */
@ParameterizedClass(name = "{0}")
@EnumSource(names = {"PBFT", "ZYZZYVA", "ZYZZYVA5", "MINZYZZYVA"})
class SpeculationTest {
  private final ProtocolKind protocol;
  private final Script s;

  SpeculationTest(ProtocolKind protocol) {
    this.protocol = protocol;
    s = new Script(protocol, 1, 1, Cadence.DEFAULT);
  }

  @Test
  void withEveryReplicaUpNothingButSpeculativeRepliesIsNeeded() {
    begin();

    s.write(20);

    assertThat(s.wires.sent("*>c", ToClient.Reply.class))
        .isNotEmpty()
        .allMatch(reply -> reply.firmness() == Firmness.SPECULATIVE);
    assertThat(hints()).isEmpty();
  }

  @Test
  void aSilentBackupCostsOneWaitAndTheHintEndsWhenItIsBack() {
    begin();
    s.isolate(2);

    List<Long> millis =
        Stream.generate(() -> s.millisOf(() -> s.write(1))).limit(200).toList();

    assertThat(millis)
        .filteredOn(each -> each >= 20)
        .hasSize(protocol.fastQuorum(1) < protocol.replicas(1) ? 0 : 1);
    s.wires.heal();
    s.settle();
    s.write(5);
    s.wires.forget();
    s.write(5);
    assertThat(hints()).isEmpty();
  }

  @Test
  void aBackupThatRepliesOnlyWhileTheHintIsOnCostsEverFewerWaits() {
    begin();
    AtomicBoolean hinted = new AtomicBoolean();
    s.sim.network().setFilter((from, to, bytes) -> {
      if (s.wires.decode(from, to, bytes) instanceof ToReplica.Submit submit) {
        hinted.set(submit.envelope().header().commitHint());
      }
      return hinted.get() || !from.equals(new ReplicaId(2)) || !to.equals(s.client.id());
    });

    long waits = 0;
    for (int i = 0; i < 200; i++) {
      waits += s.millisOf(() -> s.write(1)) >= 20 ? 1 : 0;
      s.sim.scheduler().runFor(20);
    }

    assertThat(waits).isLessThanOrEqualTo(7);
  }

  @Test
  void rareHiccupsDoNotLengthenTheHint() {
    begin();
    for (int hiccup = 0; hiccup < 6; hiccup++) {
      s.wires.drop("2>c", ToClient.Reply.class);
      s.write(1);
      s.wires.heal();
      s.sim.scheduler().runFor(150);
      s.write(2);
      s.wires.forget();
      s.write(110);

      assertThat(hints()).as("after hiccup %s", hiccup).isEmpty();
    }
  }

  @Test
  void aReplicaThatIsALittleFurtherAwayIsLearntAndWaitedFor() {
    s.sim.network().setLatency(20_000);
    begin();
    delayRepliesOfReplicaTwo(45);
    s.write(40);
    s.wires.forget();

    s.write(10);

    assertThat(hints()).isEmpty();
    assertThat(s.wires.sent("c>*", ToReplica.Ask.class)).isEmpty();
  }

  @Test
  void aReplicaThatAlwaysRepliesJustInTimeIsSoonNotWaitedFor() {
    begin();
    delayRepliesOfReplicaTwo(15);
    s.write(20);

    assertThat(s.millisOf(() -> s.write(100))).isLessThan(500);
  }

  private void delayRepliesOfReplicaTwo(long millis) {
    s.sim.network().setFilter((from, to, bytes) -> {
      boolean late = from.equals(new ReplicaId(2)) && to.equals(s.client.id());
      if (late) {
        s.sim
            .scheduler()
            .after(
                s.sim.network().latencyMicros() + millis * 1000,
                () -> s.client.hear(new ReplicaId(2), bytes));
      }
      return s.wires.passes(from, to, bytes) && !late;
    });
  }

  @Test
  void aCommandThatOneReplicaRanAndANewViewDroppedIsUndoneThereAndOrderedAgain() {
    s.startAllBut().open("a");
    s.wires.heal();
    s.letOnlyThePrimaryRun();
    s.wires.drop("c>12345", ToReplica.Submit.class);
    s.call("a");
    s.settle();
    assertThat(s.sim.executed(0)).isEqualTo(s.sim.executed(1) + 1);

    s.isolate(0);
    s.depose(0, 1);
    s.wires.heal().drop("c>*", ToReplica.Submit.class);
    s.settle();
    assertThat(s.status(0).rollbacks()).isOne();
    assertThat(s.status(0).executed()).isEqualTo(s.status(1).executed());
    assertThat(s.completed("a")).isFalse();

    // Replica 0 leads again, and must have forgotten both the command and its reply.
    s.depose(s.cluster().size() - 1, 1);
    s.finish();
    assertThat(s.order()).isEqualTo("a");
  }

  @Test
  void aCheckpointOfAHistoryThatIsRolledBackIsNeverStored() {
    Script tight = Script.withInterval(protocol, 1).startAllBut();
    tight.letOnlyThePrimaryRun();
    tight.submit("a1 a2 a3", 0);
    assertThat(tight.status(0).latest().slot()).isOne();

    tight.wires.heal();
    tight.isolate(0);
    tight.depose(0, 1);
    tight.submit("b1 b2", 1);
    tight.finish();

    assertThat(tight.order()).isEqualTo("b1 b2");
    assertThat(tight.status(0).differedAt()).isZero();
    assertThat(tight.sim.network().stateParts()).isZero();
  }

  @ParameterizedTest
  @EnumSource(names = {"SPECULATIVE", "CERTIFIED"})
  void equalResultsOfDifferentViewsOrHistoriesCompleteNothing(Firmness firmness) {
    begin();
    s.wires.drop("*>c", ToClient.Reply.class);
    SimClient.Pending write = s.oracle.write(s.client, false, 0);
    s.sim.scheduler().runFor(5);
    ToClient.Reply real = s.wires.last("1>c", ToClient.Reply.class);
    Position at = real.position();
    Consumer<IntFunction<Position>> allReply = positions -> IntStream.of(s.allBut())
        .forEach(index -> s.tellClients(
            index,
            new ToClient.Reply(
                0,
                positions.apply(index),
                firmness,
                real.session(),
                real.first(),
                real.results())));

    allReply.accept(index -> new Position(index, at.slot(), at.history()));
    allReply.accept(index -> new Position(0, at.slot(), Digest.of(new byte[index])));
    assertThat(write.outcome()).isEmpty();

    allReply.accept(index -> at);
    assertThat(write.outcome()).isPresent();
  }

  @Test
  void aQuestionAboutASlotThatAFetchIsAboutToPassIsDropped() {
    Script tight = Script.withInterval(protocol, Script.INTERVAL).startAllBut();
    tight.write(2);
    tight.settle();
    long slot = tight.status(2).executed().slot();
    tight.isolate(2);
    tight.write(8 * Script.WINDOW);
    tight.wires.heal().forget();
    tight.sim.await(
        "it has heard of a stable checkpoint",
        () -> !tight.wires.sent("2>*", PeerMessage.WantHistory.class).isEmpty());

    tight
        .actor(SimKeys.READER)
        .sendBytes(new ToReplica.Ask(new SessionId(1, 1), 0, slot, false).encode(), 2);
    tight.settle();
    tight.settle();

    assertThat(tight.wires.sent("2>*", PeerMessage.WantState.class)).isNotEmpty();
    tight.finish();
  }

  private void begin() {
    s.startAllBut().write(1);
    s.settle();
    s.write(1);
    s.wires.forget();
  }

  private List<ToReplica.Submit> hints() {
    return s.wires.sent("c>*", ToReplica.Submit.class).stream()
        .filter(submit -> submit.envelope().header().commitHint())
        .toList();
  }
}
