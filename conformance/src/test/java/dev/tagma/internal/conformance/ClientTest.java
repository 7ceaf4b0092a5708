package dev.tagma.internal.conformance;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.internal.client.Outcome;
import dev.tagma.internal.cluster.Cadence;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.message.Firmness;
import dev.tagma.internal.message.Operation;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.message.Result;
import dev.tagma.internal.message.Results;
import dev.tagma.internal.message.SessionId;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.message.ToReplica;
import dev.tagma.internal.script.Actor;
import dev.tagma.internal.script.Script;
import dev.tagma.internal.sim.Oracle;
import dev.tagma.internal.sim.SimClient;
import dev.tagma.internal.sim.SimKeys;
import dev.tagma.internal.sim.SimNetwork;
import dev.tagma.internal.sim.Simulation;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReference;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.EnumSource;

/** The client's logic, against real replicas. */
@ParameterizedClass(name = "{0}")
@EnumSource(ProtocolKind.class)
class ClientTest {
  private final ProtocolKind protocol;

  private static final ReplicaId R0 = new ReplicaId(0);

  private final Script script;
  private final Simulation sim;
  private final Oracle oracle;

  ClientTest(ProtocolKind protocol) {
    this.protocol = protocol;
    script = new Script(protocol, 1, 1, Cadence.DEFAULT).startAllBut();
    sim = script.sim;
    oracle = script.oracle;
  }

  @Test
  void aQueryOrdersNothingUnlessItAsksForTheTimeOrAReplicaIsDown() {
    script.write(1);
    long before = slots();

    read(false);
    assertThat(slots()).isEqualTo(before);

    read(true);
    assertThat(slots()).isEqualTo(before + 1);

    sim.replica(2).kill();
    read(false);
    assertThat(slots()).isEqualTo(before + (protocol == ProtocolKind.ZYZZYVA5 ? 1 : 2));
  }

  @Test
  void aStaleAnswerFromALiarAndALaggardDoesNotCompleteARead() {
    AtomicReference<ToClient.Answers> stale = new AtomicReference<>();
    script.isolate(2);
    script.write(1);
    // Replica 1 has the write, but its answer is late; replica 0 repeats what the laggard says.
    sim.network().setFilter((from, to, bytes) -> {
      if (to.equals(script.client.id())
          && Decoder.decode(bytes, ToClient::read) instanceof ToClient.Answers answer) {
        if (from.equals(new ReplicaId(2)) && stale.compareAndSet(null, answer)) {
          sim.scheduler().after(0, () -> script.client.hear(R0, bytes));
        }
        return from.equals(new ReplicaId(2));
      }
      return !(from instanceof ReplicaId && to.equals(new ReplicaId(2)));
    });

    read(false);

    assertThat(stale).doesNotHaveNullValue();
  }

  @Test
  void aPrimaryThatOrdersOnlyWhatIsForwardedCannotSlowAClientWithoutEnd() {
    script.wires.drop("c>0", ToReplica.Submit.class);
    script.write(15);
    assertThat(script.millisOf(() -> script.write(1))).isLessThan(2_500);
  }

  @Test
  void aDeposedPrimaryThatRepliesFirstDoesNotKeepAClientInItsView() {
    script.write(1);
    script.depose(0, script.allBut());
    sim.network().setFilter((from, to, bytes) -> {
      if (to.equals(script.client.id())
          && Decoder.decode(bytes, ToClient::read) instanceof ToClient.Reply real) {
        Position stale = new Position(0, real.position().slot(), real.position().history());
        byte[] lie = new ToClient.Reply(
                0, stale, Firmness.FINAL, real.session(), real.first(), real.results())
            .encode();
        sim.scheduler().after(0, () -> script.client.hear(R0, lie));
        return !from.equals(R0);
      }
      return !(from.equals(script.client.id()) && to.equals(R0));
    });
    script.write(10);
    assertThat(script.millisOf(() -> script.write(1))).isLessThan(200);
  }

  @Test
  void oneReplicaRepeatingAFalseReplyCompletesNothing() {
    script.write(1);
    sim.network().setFilter((from, to, bytes) -> {
      if (to.equals(script.client.id())
          && Decoder.decode(bytes, ToClient::read) instanceof ToClient.Reply real) {
        byte[] lie = new ToClient.Reply(
                0,
                real.position(),
                Firmness.FINAL,
                real.session(),
                real.first(),
                Results.whole(Bytes.of(Result.failed("lie").encode())))
            .encode();
        sim.scheduler()
            .after(0, () -> List.of(lie, lie).forEach(copy -> script.client.hear(R0, copy)));
        return !from.equals(R0);
      }
      return true;
    });

    script.write(3);
  }

  @Test
  void withoutAQuorumACallFailsByItsDeadlineAndNamesTheSilent() {
    SimClient hasty = sim.newClient(SimKeys.WRITERS.get(1), 1_000);
    sim.await(oracle.write(hasty, false, 0));
    sim.network().setFilter((from, to, bytes) -> !(from instanceof ReplicaId) || from.equals(R0));
    long start = sim.scheduler().millis();

    Outcome sent = sim.await(oracle.write(hasty, false, 0));

    assertThat(sim.scheduler().millis() - start).isBetween(900L, 1_000L);
    assertThat(sent)
        .isInstanceOfSatisfying(
            Outcome.Unknown.class,
            unknown -> assertThat(unknown.silent()).contains(new ReplicaId(1), new ReplicaId(2)));

    IntStream.of(script.allBut(0)).forEach(index -> sim.replica(index).kill());
    assertThat(sim.await(oracle.write(hasty, false, 0)))
        .isInstanceOfSatisfying(Outcome.NotExecuted.class, unsent -> {
          assertThat(unsent.silent())
              .isEqualTo(script.cluster().replicas().stream().skip(1).toList());
          assertThat(unsent.reason()).contains("replica 1 at sim:2 (it is down)");
        });

    sim.heal();
    sim.await(oracle.write(hasty, false, 0));
    script.settle();
    assertThat(oracle.commandsExecuted())
        .as("the one that was sent runs, and the other does not")
        .isEqualTo(3);
  }

  @Test
  void aSlowLinkIsLearntAndThenNothingIsResent() {
    sim.network().setWeather(new SimNetwork.Weather(400_000, 0, 0, 0));
    script.write(20);
    AtomicInteger submits = new AtomicInteger();
    sim.network().setFilter((from, to, bytes) -> {
      submits.addAndGet(from.equals(script.client.id()) && bytes[0] == ToReplica.SUBMIT ? 1 : 0);
      return true;
    });

    script.write(10);

    assertThat(submits).hasValue(10);
  }

  @Test
  @Tag("long")
  void anIdleClientWhoseSessionWasEvictedOpensAnotherUnnoticed() {
    script.write(1);
    Actor siblings = script.actor(script.client.id());
    for (int i = 0; i < 16_384; i++) {
      Envelope.Header header = new Envelope.Header(script.client.id(), new SessionId(1, i), 0, 0);
      siblings.sendBytes(
          new ToReplica.Submit(
                  false,
                  Envelope.sign(
                      header, List.of(Operation.NOTHING), sim.keys().keyring(header.client())))
              .encode(),
          0);
    }
    sim.scheduler().runFor(15_000);
    long before = slots();

    script.write(1);

    assertThat(slots() - before)
        .as("the probe, the new session and the command")
        .isEqualTo(3);
  }

  private void read(boolean asksTime) {
    assertThat(sim.await(oracle.read(script.client, asksTime))).isInstanceOf(Outcome.Done.class);
  }

  private long slots() {
    script.settle();
    return sim.executed(0);
  }
}
