package dev.tagma.internal.conformance;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.Bytes;
import dev.tagma.Service;
import dev.tagma.State;
import dev.tagma.Transaction;
import dev.tagma.internal.cluster.Cadence;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.replica.PeerMessage;
import dev.tagma.internal.script.Script;
import dev.tagma.internal.sim.SimKeys;
import dev.tagma.internal.sim.SimReplica;
import dev.tagma.internal.sim.Simulation;
import dev.tagma.internal.util.Halt;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;

/** Correct replicas crash, fall behind and come back. */
@ParameterizedClass(name = "{0}")
@EnumSource(ProtocolKind.class)
class RestartTest {
  private final ProtocolKind protocol;

  private final Script script;
  private final Simulation sim;

  RestartTest(ProtocolKind protocol) {
    this.protocol = protocol;
    script = new Script(protocol, 1).startAllBut();
    sim = script.sim;
  }

  @ParameterizedTest(name = "replica {0} fails, and with it all: {1}")
  @CsvSource({"0, false", "1, false", "0, true", "1, true"})
  @Tag("long")
  void aPowerCutAtAnyStepOfLoggingCertifyingOrStoringLeavesNoGapAndLosesNothing(
      int victim, boolean all) {
    for (int step = 0; step < 80; step++) {
      // Without replica 2, every other replica is needed, so a gap in what one has said would stop
      // the service for good.
      Script pair = new Script(protocol, 1, step, new Cadence(2, Cadence.MAX_BYTES)).startAllBut(2);
      List<SimReplica> failing = all
          ? pair.sim.replicas().stream().filter(SimReplica::isUp).toList()
          : List.of(pair.sim.replica(victim));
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

  @ParameterizedTest(name = "replica {0} fails, and with it all: {1}")
  @CsvSource({"1, false", "2, false", "1, true", "2, true"})
  @Tag("long")
  void aPowerCutAtAnyStepOfAViewChangeLosesNothing(int victim, boolean all) {
    for (int step = 0; step < 40; step++) {
      Script s =
          new Script(protocol, 1, step, new Cadence(2, Cadence.MAX_BYTES), 300).startAllBut(1);
      s.write(2);
      s.sim.replica(0).kill();
      List<SimReplica> failing =
          all ? s.sim.replicas().stream().skip(1).toList() : List.of(s.sim.replica(victim));
      AtomicBoolean struck = new AtomicBoolean();
      s.start(1).sim.replica(victim).failAfter(step, () -> {
        struck.set(true);
        failing.forEach(SimReplica::cutPower);
        s.sim.scheduler().after(1_000, () -> failing.forEach(SimReplica::start));
      });

      s.write(6);

      assertThat(struck).isTrue();
      assertThat(s.oracle.commandsExecuted()).isEqualTo(8);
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
    Script wide = new Script(protocol, 1, 1, new Cadence(128, Cadence.MAX_BYTES)).startAllBut(2);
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
  @Tag("long")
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
  void afterABlackoutOrAViewChangeNoReadMissesAWriteThatHadCompleted() {
    for (int millis = 0; millis < 200; millis += 10) {
      script.write(1);
      if (millis % 20 == 0) {
        sim.replicas().forEach(SimReplica::cutPower);
        sim.replicas().forEach(replica -> replica.setStallChance(0.05));
        script.startAllBut();
      } else {
        script.complain(sim.highestView(), 1);
      }
      sim.scheduler().runFor(millis / 10);
      script.complete(script.oracle.read(sim.newClient(SimKeys.READER, 600_000), false));
      sim.replicas().forEach(SimReplica::heal);
      script.settle();
    }
    assertThat(script.wires.sent("*>c", ToClient.Answers.class))
        .as("some were answered, and some refused")
        .extracting(answers -> answers.results().bytes().isEmpty())
        .contains(true, false);
  }

  @Test
  void damageToWhatAStartHasReplayedIsNoticedAlsoAfterAPowerCut() {
    int noticed = 0;
    for (int seed = 0; seed < 100; seed++) {
      Script pair = new Script(protocol, 1, seed, Cadence.DEFAULT).startAllBut(2);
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
    sim.replica(2).software().setService(() -> new Service() {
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
