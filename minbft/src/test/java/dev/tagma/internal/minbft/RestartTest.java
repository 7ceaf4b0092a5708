package dev.tagma.internal.minbft;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.Bytes;
import dev.tagma.Service;
import dev.tagma.State;
import dev.tagma.Transaction;
import dev.tagma.internal.client.Outcome;
import dev.tagma.internal.cluster.Cadence;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.message.Result;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.message.ToReplica;
import dev.tagma.internal.replica.PeerMessage;
import dev.tagma.internal.sim.SimClient;
import dev.tagma.internal.sim.SimKeys;
import dev.tagma.internal.sim.SimReplica;
import dev.tagma.internal.sim.Simulation;
import dev.tagma.internal.stage.Halt;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Correct replicas crash, fall behind and come back. */
class RestartTest {
  private final Script script = new Script(1).start(0, 1, 2);
  private final Simulation sim = script.sim;

  @ParameterizedTest(name = "replica {0} fails, and with it all: {1}")
  @CsvSource({"0, false", "1, false", "0, true", "1, true"})
  void aPowerCutAtAnyStepOfLoggingCertifyingOrStoringLeavesNoGapAndLosesNothing(
      int victim, boolean all) {
    for (int step = 0; step < 80; step++) {
      // Without replica 2, a gap in either stream would stop the service for good.
      Script pair = new Script(1, step, new Cadence(2, Cadence.MAX_BYTES)).start(0, 1);
      List<SimReplica> failing =
          all ? pair.sim.replicas().subList(0, 2) : List.of(pair.sim.replica(victim));
      AtomicBoolean struck = new AtomicBoolean();
      pair.sim.replica(victim).failAfter(step, () -> {
        struck.set(true);
        failing.forEach(SimReplica::cutPower);
        pair.sim.scheduler().after(1_000, () -> failing.forEach(SimReplica::start));
      });

      pair.write(16);

      assertThat(struck).isTrue();
      assertThat(pair.oracle.commandsExecuted()).isEqualTo(16);
    }
  }

  @Test
  void aReplicaThatMissedSeveralCheckpointsCatchesUpAndCarriesTheService() {
    sim.replica(2).kill();
    script.write(3 * Script.WINDOW);

    sim.replica(1).kill();
    sim.replica(2).start();

    script.write(3 * Script.WINDOW);
    sim.awaitAgreement();
  }

  @Test
  void aSlowLaggardAsksForEachBatchAboutOnce() {
    Script wide = new Script(1, 1, new Cadence(128, Cadence.MAX_BYTES)).start(0, 1);
    wide.write(256);
    wide.sim.replica(2).setStallChance(0.03);

    wide.start(2).sim.awaitAgreement();

    assertThat(wide.wires.sent("2>*", PeerMessage.WantBatches.class).stream()
            .mapToInt(want -> want.digests().size())
            .sum())
        .isBetween(256, 400);
  }

  @Test
  void anIdleClusterBringsALaggardUpAndThenSpendsNoCounterValue() {
    script.isolate(2);
    script.write(2 * Script.WINDOW + 1);

    sim.heal();
    sim.awaitAgreement();
    script.settle();
    List<Long> spent =
        sim.replicas().stream().map(SimReplica::counterValuesSpent).toList();
    List<Long> logs =
        sim.replicas().stream().map(replica -> replica.disk().bytes()).toList();
    sim.scheduler().runFor(30_000);

    assertThat(sim.replicas()).extracting(SimReplica::counterValuesSpent).isEqualTo(spent);
    assertThat(sim.replicas()).extracting(replica -> replica.disk().bytes()).isEqualTo(logs);
  }

  @Test
  void theLogStopsGrowingAlsoWithAReplicaDown() {
    script.write(Script.WINDOW);
    sim.replica(2).kill();
    script.write(10 * Script.WINDOW);
    long early = sim.replica(1).disk().bytes();

    script.write(50 * Script.WINDOW);

    assertThat(sim.replica(0).disk().bytes()).isLessThan(early * 3 / 2);
    assertThat(sim.replica(1).disk().bytes()).isLessThan(early * 3 / 2);
  }

  @Test
  void checkpointsThatFallDueByBytesInsideOneBundleDoNotStallItsMark() {
    Script tiny = new Script(1, 1, new Cadence(1, 1)).start(0, 1);
    List<SimClient> clients = Stream.generate(
            () -> tiny.sim.newClient(SimKeys.WRITERS.get(1), 120_000))
        .limit(12)
        .toList();

    List<SimClient.Pending> calls = clients.stream()
        .map(client -> tiny.oracle.write(client, false, 3 << 20))
        .toList();

    assertThat(calls)
        .allSatisfy(call -> assertThat(tiny.sim.await(call)).isInstanceOf(Outcome.Done.class));
  }

  @Test
  void aRestartedReplicaAnswersNoOneRoundReadUntilItsWholeLogHasRun() {
    Script five = new Script(2).start(0, 1, 2);
    five.write(2);
    List<ToClient.Answers> answers = new ArrayList<>();
    five.sim.replicas().forEach(SimReplica::kill);
    five.start(1);
    five.sim.network().setFilter((from, to, bytes) -> {
      if (to instanceof ClientId
          && Decoder.decode(bytes, ToClient::read) instanceof ToClient.Answers answer) {
        answers.add(answer);
      }
      return true;
    });
    Actor reader = five.actor(SimKeys.READER);
    byte[] read = new ToReplica.Read(1, List.of(Bytes.EMPTY)).encode();

    reader.sendBytes(read, 1);
    five.settle();
    five.start(0, 2).settle();
    reader.sendBytes(read, 1);
    five.settle();

    assertThat(answers)
        .extracting(answer -> Result.readAll(answer.results()).size())
        .containsExactly(0, 1);
  }

  @Test
  void aReplicaRefusesAUsigThatIsBehindOrAheadOfItsLog() {
    script.write(3);
    script.settle();
    SimReplica replica = sim.replica(1);
    long spent = replica.counterValuesSpent();

    replica.kill();
    replica.replaceUsig(sim.keys().usig(replica.id(), spent - 1));
    assertThatThrownBy(replica::start)
        .isInstanceOf(Halt.class)
        .hasMessageContaining("behind the log");

    replica.kill();
    replica.replaceUsig(sim.keys().usig(replica.id(), spent + 1));
    assertThatThrownBy(replica::start)
        .isInstanceOf(Halt.class)
        .hasMessageContaining("must not vote again");
  }

  @Test
  void damageToWhatAStartHasReplayedIsNoticedAlsoAfterAPowerCut() {
    int noticed = 0;
    for (int seed = 0; seed < 100; seed++) {
      Script pair = new Script(1, seed, Cadence.DEFAULT).start(0, 1);
      pair.write(1);
      SimReplica replica = pair.sim.replica(0);
      replica.cutPower();
      replica.start();
      long whole = replica.disk().bytes();
      replica.disk().rot();
      replica.cutPower();

      try {
        replica.start();
        assertThat(replica.disk().bytes()).as("no record was cut").isEqualTo(whole);
      } catch (Halt halt) {
        noticed++;
      }
    }
    assertThat(noticed).isGreaterThan(50);
  }

  @Test
  void aReplicaWhoseLogWasWipedDoesNotStart() {
    script.write(3);
    SimReplica replica = sim.replica(2);
    replica.kill();
    replica.disk().list().forEach(replica.disk()::delete);

    assertThatThrownBy(replica::start)
        .isInstanceOf(Halt.class)
        .hasMessageContaining("must not vote again");
  }

  @Test
  void aReplicaWhoseStateDiffersSaysSoAndFetchesTheAgreedOne() {
    sim.replica(2).kill();
    sim.replica(2).setService(() -> new Service() {
      @Override
      public Bytes execute(Bytes command, Transaction tx) {
        return Bytes.utf8("something else");
      }

      @Override
      public Bytes query(Bytes query, State state) {
        return Bytes.EMPTY;
      }
    });
    sim.replica(2).start();

    script.write(Script.WINDOW - 1);
    sim.awaitAgreement();

    assertThat(script.status(2).differedAt()).isPositive();
    assertThat(script.status(1).differedAt()).isZero();
  }
}
