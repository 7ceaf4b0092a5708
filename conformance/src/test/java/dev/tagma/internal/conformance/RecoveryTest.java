package dev.tagma.internal.conformance;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.PublicKeys;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.execution.Renewals;
import dev.tagma.internal.replica.Environment;
import dev.tagma.internal.replica.PeerMessage;
import dev.tagma.internal.script.Admin;
import dev.tagma.internal.script.Script;
import dev.tagma.internal.sim.SimClient;
import dev.tagma.internal.sim.SimDisk;
import dev.tagma.internal.sim.SimKeys;
import dev.tagma.internal.sim.SimReplica;
import dev.tagma.internal.state.Audit;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** A replica restarts, takes fresh keys and checks its state, while the others go on. */
@ParameterizedClass(name = "{0}")
@EnumSource(ProtocolKind.class)
class RecoveryTest {
  private static final long PATIENCE_MILLIS = 20_000;

  private final ProtocolKind protocol;
  private final Script s;

  RecoveryTest(ProtocolKind protocol) {
    this.protocol = protocol;
    s = Recoveries.cluster(protocol, UsigBackend.DAEMON);
    s.write(5);
  }

  @Test
  void eachReplicaInTurnIsCorruptedAndRecoveredUnderLoad() {
    SimClient other = s.sim.newClient(SimKeys.WRITERS.get(1), 600_000);
    AtomicBoolean loaded = new AtomicBoolean(true);
    s.sim.scheduler().every(40, loaded::get, () -> s.oracle.call(other, s.sim.scheduler()));
    for (int index : s.allBut()) {
      SimReplica machine = s.sim.replica(index);
      PublicKeys old = s.cluster().keysOf(machine.id());
      s.sim.writeOff(machine);
      machine.software().setService(() -> s.oracle.service(false));
      machine.tamperWithState();

      machine.recover(false);
      assertThat(Recoveries.awaitReport(s, machine)).contains("epoch " + (index + 1));
      s.sim.reinstate(machine);

      assertThat(s.cluster().keysOf(machine.id())).isNotEqualTo(old);
      s.write(2);
      List<Audit.Report> sound = new ArrayList<>();
      int repairs = machine.repairs();
      machine.audit(sound::add);
      s.sim.await("the state is audited", () -> !sound.isEmpty());
      assertThat(machine.repairs()).isEqualTo(repairs).isPositive();
    }
    loaded.set(false);
    s.finish();
  }

  @Test
  void itEndsInAnIdleCluster() {
    s.settle();
    s.sim.replica(1).recover(false);

    assertThat(Recoveries.awaitReport(s, s.sim.replica(1)))
        .contains("fresh keys in epoch 1", "nothing wrong");
    s.finish();
  }

  @Test
  void aCorrectReplicaKeepsItsLogAndVotesWhileAnotherIsDown() {
    s.sim.writeOff(s.sim.replica(2));
    s.wires.drop("1>*", PeerMessage.NewKey.class);
    SimDisk log = s.sim.replica(1).disk();

    s.sim.replica(1).recover(false);
    s.write(6);
    assertThat(s.cluster().epoch()).isZero();
    assertThat(s.sim.replica(1).disk()).isSameAs(log);

    s.wires.heal();
    assertThat(Recoveries.awaitReport(s, s.sim.replica(1))).contains("nothing wrong");
    s.finish();
  }

  @Test
  void aReplicaWhoseLogIsDamagedSaysNothingElseUntilItHasFreshKeys() {
    SimReplica machine = s.sim.replica(1);
    damageLog(machine);
    s.wires.drop("1>*", PeerMessage.NewKey.class).forget();

    machine.recover(true);
    s.write(2);
    s.settle();
    assertThat(s.wires.sent("1>*c", Object.class))
        .isNotEmpty()
        .allMatch(PeerMessage.NewKey.class::isInstance);

    s.wires.heal();
    assertThat(Recoveries.awaitReport(s, machine)).contains("its log could not be used");
    s.sim.writeOff(s.sim.replica(2));
    s.finish();
  }

  @ParameterizedTest
  @EnumSource(names = {"NONSECURE", "DAEMON"})
  void aStreamIsGivenUpOnlyOnceAQuorumIsAtWorkToRenewIt(UsigBackend backend) {
    assumeTrue(protocol.needsUsig());
    Script script = Recoveries.cluster(protocol, backend);
    script.write(5);
    SimReplica machine = script.sim.replica(1);
    script.sim.replica(2).kill();
    damageLog(machine);
    long spent = machine.counterValuesSpent();

    machine.recover(true);
    script.sim.scheduler().runFor(20_000);

    assertThat(machine.recovery().hasPetitioned()).isTrue();
    assertThat(machine.counterValuesSpent()).isEqualTo(spent);
    assertThat(script.wires.sent("1>*", PeerMessage.NewKey.class)).isEmpty();
    script.sim.replica(2).start();
    assertThat(Recoveries.awaitReport(script, machine)).contains("its log could not be used");
    script.finish();
  }

  @Test
  void petitionersAreNotAtWorkForEachOther() {
    assumeTrue(protocol.needsUsig());
    List<SimReplica> machines = List.of(s.sim.replica(1), s.sim.replica(2));
    machines.forEach(RecoveryTest::damageLog);

    machines.forEach(machine -> machine.recover(true));
    s.sim.scheduler().runFor(20_000);

    assertThat(machines).allMatch(machine -> machine.recovery().hasPetitioned());
    assertThat(s.wires.sent("*>*", PeerMessage.NewKey.class)).isEmpty();
  }

  @Test
  void itIsPutOffUpToTheLimitWhileAnotherIsMissing() {
    s.sim.replica(2).kill();
    SimReplica machine = s.sim.replica(1);

    long waited = s.millisOf(() -> {
      machine.recoverInTurn(PATIENCE_MILLIS);
      s.sim.await("it has restarted", machine.recovery()::isDue);
    });

    assertThat(waited).isBetween(PATIENCE_MILLIS - 100, PATIENCE_MILLIS + 500);
    assertThat(Recoveries.awaitReport(s, machine)).contains("nothing wrong");
    s.sim.replica(2).start();
    s.finish();
  }

  @Test
  void itGoesAheadOnceTheMissingOneIsBack() {
    s.sim.replica(2).kill();
    s.sim.replica(1).recoverInTurn(PATIENCE_MILLIS);
    s.sim.scheduler().runFor(3_000);
    assertThat(s.sim.replica(1).recovery().isDue()).isFalse();

    s.sim.replica(2).start();

    assertThat(s.millisOf(() -> Recoveries.awaitReport(s, s.sim.replica(1)))).isLessThan(2_000);
  }

  @Test
  void replicasThatAreDueTogetherGoOneByOne() {
    List<SimReplica> all = s.sim.replicas();
    s.sim
        .scheduler()
        .every(
            100,
            () -> true,
            () -> all.stream()
                .filter(each ->
                    each.recovery().reports().isEmpty() && !each.recovery().isDue())
                .forEach(each -> each.recoverInTurn(100_000)));

    s.sim.await("all have recovered", () -> {
      assertThat(all).filteredOn(each -> each.recovery().isDue()).hasSizeLessThanOrEqualTo(1);
      return all.stream().noneMatch(each -> each.recovery().reports().isEmpty());
    });
    s.finish();
  }

  @Test
  void itIsPutOffWhileAnotherIsBackButHasNotFinished() {
    s.wires.drop("2>*", PeerMessage.NewKey.class);
    s.sim.replica(2).recover(false);

    s.sim.replica(1).recoverInTurn(PATIENCE_MILLIS);
    s.sim.scheduler().runFor(3_000);

    assertThat(s.sim.replica(1).recovery().isDue()).isFalse();
    assertThat(s.cluster().epoch()).isZero();
  }

  @Test
  void aPrimaryHandsOverBeforeItStops() {
    SimReplica primary = s.sim.replica(0);
    s.wires.drop("0>*", PeerMessage.NewKey.class);

    long waited = s.millisOf(() -> {
      primary.recoverInTurn(PATIENCE_MILLIS);
      s.sim.await("it has restarted", primary.recovery()::isDue);
    });
    primary.kill();
    s.sim.scheduler().runFor(150);

    assertThat(waited).isLessThan(Environment.DEFAULT_TIMEOUT_MILLIS / 2);
    assertThat(s.view(1)).isEqualTo(1);
    assertThat(s.status(1).active()).isTrue();
  }

  @Test
  void onlyThePrimaryCanStepDown() {
    s.sim.writeOff(s.sim.replica(1));

    s.actor(new ReplicaId(1)).sendBytes(new PeerMessage.SteppingDown(0).encode(), s.allBut(1));
    s.settle();

    assertThat(s.wires.sent("*>*", PeerMessage.Complained.class)).isEmpty();
  }

  @Test
  void anAdminsChangeMeanwhileOnlyDelaysIt() {
    s.wires.drop("1>*", PeerMessage.NewKey.class);
    s.sim.replica(1).recover(false);
    s.write(1);
    Admin admin = new Admin(s);
    admin.reconfigure(admin.plan().revoke(SimKeys.ROGUE));

    s.wires.heal();

    assertThat(Recoveries.awaitReport(s, s.sim.replica(1))).contains("epoch 2", "nothing wrong");
    s.sim.writeOff(s.sim.replica(2));
    s.finish();
  }

  @Test
  void aNonsecureCounterServesTooAgainAndAgain() {
    Script plain = Recoveries.cluster(protocol, UsigBackend.NONSECURE);
    SimReplica machine = plain.sim.replica(1);
    machine.recover(false);
    Recoveries.awaitReport(plain, machine);

    machine.recover(false);

    assertThat(plain.millisOf(() -> Recoveries.awaitReport(plain, machine)))
        .isGreaterThan(Renewals.INTERVAL_MILLIS - 1_000);
    plain.sim.writeOff(plain.sim.replica(2));
    plain.finish();
  }

  @Test
  @Tag("long")
  void aReplicaThatRenewsAgainAndAgainWaitsLongerUntilAnotherHasHadItsTurn() {
    List<Long> seconds = new ArrayList<>();
    for (int index : List.of(1, 1, 1, 2, 1)) {
      s.sim.replica(index).recover(false);
      seconds.add(Math.round(
              s.millisOf(() -> Recoveries.awaitReport(s, s.sim.replica(index))) / 10_000.0)
          * 10);
    }

    assertThat(seconds).containsExactly(0L, 20L, 40L, 0L, 10L);
  }

  @Test
  void aRenewalThatWaitsForLongUnderLoadStillFindsItsStreamWhole() {
    s.wires.drop("1>*", PeerMessage.NewKey.class);
    s.sim.replica(1).recover(false);
    for (int windows = 0; windows < 12; windows++) {
      s.write(Script.WINDOW);
      s.sim.scheduler().runFor(100);
    }

    s.wires.heal();

    assertThat(Recoveries.awaitReport(s, s.sim.replica(1))).contains("epoch 1", "nothing wrong");
    s.sim.writeOff(s.sim.replica(2));
    s.finish();
  }

  private static void damageLog(SimReplica machine) {
    machine.kill();
    machine.start();
    machine.kill();
    IntStream.range(0, 20).forEach(unused -> machine.disk().rot());
  }
}
