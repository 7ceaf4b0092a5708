package dev.tagma.internal.conformance;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.PublicKeys;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.execution.reconfig.RenewalTally;
import dev.tagma.internal.lifecycle.LifecycleState;
import dev.tagma.internal.log.Log;
import dev.tagma.internal.replica.env.OrderingEnvironment;
import dev.tagma.internal.replica.peer.PeerMessage;
import dev.tagma.internal.sim.cluster.SimClient;
import dev.tagma.internal.sim.cluster.SimReplica;
import dev.tagma.internal.sim.fault.SimReconfigurationPlan;
import dev.tagma.internal.sim.keys.SimKeys;
import dev.tagma.internal.sim.script.RecoveryScripts;
import dev.tagma.internal.sim.script.ScriptedAdmin;
import dev.tagma.internal.sim.script.ScriptedCluster;
import dev.tagma.internal.sim.storage.SimDisk;
import dev.tagma.internal.state.StateVerifier;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/**
 * Tests of proactive recovery: a replica waits until its peers can spare it, restarts, renews its
 * keys and scrubs its state, while the cluster goes on serving. {@link StolenKeysTest} has the
 * attacks on it.
 *
 * <p>Several tests drop the recovering replica's NEW-KEY messages, which carry its key renewal, to
 * keep the recovery from ending. A test that ends by stopping another replica shows that the
 * recovered replica votes again, since the last write then needs it.
 */
@ParameterizedClass(name = "{0}")
@EnumSource(ProtocolKind.class)
class ProactiveRecoveryTest {
  /**
   * How long a replica waits for its peers to agree to its recovery, before it restarts regardless.
   */
  private static final long MAX_WAIT_MILLIS = 20_000;

  private final ProtocolKind protocol;
  private final ScriptedCluster s;

  ProactiveRecoveryTest(ProtocolKind protocol) {
    this.protocol = protocol;
    s = RecoveryScripts.startCluster(protocol, UsigBackend.DAEMON);
    s.write(5);
  }

  /**
   * While a client keeps calling, each replica in turn has its state tampered with and is
   * recovered. It must come back with fresh keys and repair its state, so that a further scrub
   * finds nothing.
   */
  @Test
  void eachReplicaInTurnIsCorruptedAndRecoveredUnderLoad() {
    SimClient other = s.sim.newClient(SimKeys.WRITERS.get(1), 600_000);
    AtomicBoolean loaded = new AtomicBoolean(true);
    s.sim.scheduler().every(40, loaded::get, () -> s.oracle.call(other, s.sim.scheduler()));
    for (int index : s.allBut()) {
      SimReplica machine = s.sim.replica(index);
      PublicKeys old = s.cluster().keysOf(machine.id());
      s.sim.stopAsFaulty(machine);
      machine.build().setService(() -> s.oracle.service(false));
      machine.tamperWithState();

      machine.recover(false);
      assertThat(RecoveryScripts.awaitReport(s, machine)).contains("epoch " + (index + 1));
      s.sim.restartAsCorrect(machine);

      assertThat(s.cluster().keysOf(machine.id())).isNotEqualTo(old);
      s.write(2);
      List<StateVerifier.Report> scrubReports = new ArrayList<>();
      int repairs = machine.repairs();
      machine.scrub(scrubReports::add);
      s.sim.await("the state has been scrubbed", () -> !scrubReports.isEmpty());
      assertThat(machine.repairs()).isEqualTo(repairs).isPositive();
    }
    loaded.set(false);
    s.finish();
  }

  @Test
  void aRecoveryEndsInAnIdleCluster() {
    s.runBriefly();
    s.sim.replica(1).recover(false);

    assertThat(RecoveryScripts.awaitReport(s, s.sim.replica(1)))
        .contains("fresh keys in epoch 1", "nothing wrong");
    s.finish();
  }

  /**
   * Replica 2 has stopped for good, and replica 1's recovery is kept from ending. Writes can
   * complete only if replica 1 goes on voting under its old keys.
   */
  @Test
  void aRecoveringCorrectReplicaKeepsItsLogAndVotesWhileAnotherIsDown() {
    s.sim.stopAsFaulty(s.sim.replica(2));
    s.network.drop("1>*", PeerMessage.NewKey.class);
    SimDisk log = s.sim.replica(1).disk();

    s.sim.replica(1).recover(false);
    s.write(6);
    assertThat(s.cluster().epoch()).isZero();
    assertThat(s.sim.replica(1).disk()).isSameAs(log);

    s.network.heal();
    assertThat(RecoveryScripts.awaitReport(s, s.sim.replica(1))).contains("nothing wrong");
    s.finish();
  }

  /**
   * A replica with a damaged log may have forgotten its votes, so it must not vote or reply under
   * its old keys.
   */
  @Test
  void aReplicaWhoseLogIsDamagedSendsOnlyItsKeyRenewalUntilItHasFreshKeys() {
    SimReplica machine = s.sim.replica(1);
    damageLog(machine);
    s.network.drop("1>*", PeerMessage.NewKey.class).clearRecorded();

    machine.recover(true);
    s.write(2);
    s.runBriefly();
    assertThat(s.network.sent("1>*c", Object.class))
        .isNotEmpty()
        .allMatch(PeerMessage.NewKey.class::isInstance);

    s.network.heal();
    assertThat(RecoveryScripts.awaitReport(s, machine)).contains("its log could not be used");
    s.sim.stopAsFaulty(s.sim.replica(2));
    s.finish();
  }

  /**
   * Replica 1 recovers with a damaged log while replica 2 is down. Certifying a key renewal would
   * spend a counter value outside its stream, and so make its log unusable for good. It must wait
   * with that until replica 2 is back, and the key renewal can be ordered.
   */
  @ParameterizedTest
  @EnumSource(names = {"NONSECURE", "DAEMON"})
  void aReplicaGivesUpItsStreamOnlyOnceAQuorumCanRenewItsKeys(UsigBackend backend) {
    assumeTrue(protocol.needsUsig());
    ScriptedCluster script = RecoveryScripts.startCluster(protocol, backend);
    script.write(5);
    SimReplica machine = script.sim.replica(1);
    script.sim.replica(2).kill();
    damageLog(machine);
    long spent = machine.counterValuesSpent();

    machine.recover(true);
    script.sim.scheduler().runFor(20_000);

    assertThat(machine.hasAskedToRejoin()).isTrue();
    assertThat(machine.counterValuesSpent()).isEqualTo(spent);
    assertThat(script.network.sent("1>*", PeerMessage.NewKey.class)).isEmpty();
    script.sim.replica(2).start();
    assertThat(RecoveryScripts.awaitReport(script, machine)).contains("its log could not be used");
    script.finish();
  }

  /**
   * Replicas 1 and 2 both recover with damaged logs. Neither may certify a key renewal, because f+1
   * replicas that gave up their logs together would end the cluster.
   */
  @Test
  void replicasThatAskToRejoinDoNotCountEachOtherTowardsAQuorum() {
    assumeTrue(protocol.needsUsig());
    List<SimReplica> machines = List.of(s.sim.replica(1), s.sim.replica(2));
    machines.forEach(ProactiveRecoveryTest::damageLog);

    machines.forEach(machine -> machine.recover(true));
    s.sim.scheduler().runFor(20_000);

    assertThat(machines).allMatch(machine -> machine.hasAskedToRejoin());
    assertThat(s.network.sent("*>*", PeerMessage.NewKey.class)).isEmpty();
  }

  @Test
  void aRecoveryIsPutOffUpToTheLimitWhileAnotherReplicaIsDown() {
    s.sim.replica(2).kill();
    SimReplica machine = s.sim.replica(1);

    long waited = s.millisOf(() -> {
      machine.recoverWhenPeersAgree(MAX_WAIT_MILLIS);
      s.sim.await("replica 1 has restarted", machine.recovery()::isDue);
    });

    assertThat(waited).isBetween(MAX_WAIT_MILLIS - 100, MAX_WAIT_MILLIS + 500);
    assertThat(RecoveryScripts.awaitReport(s, machine)).contains("nothing wrong");
    s.sim.replica(2).start();
    s.finish();
  }

  @Test
  void aRecoveryThatWasPutOffGoesAheadOnceTheOtherReplicaIsBack() {
    s.sim.replica(2).kill();
    s.sim.replica(1).recoverWhenPeersAgree(MAX_WAIT_MILLIS);
    s.sim.scheduler().runFor(3_000);
    assertThat(s.sim.replica(1).recovery().isDue()).isFalse();

    s.sim.replica(2).start();

    assertThat(s.millisOf(() -> RecoveryScripts.awaitReport(s, s.sim.replica(1))))
        .isLessThan(2_000);
  }

  @Test
  void replicasThatAreDueTogetherRecoverOneAtATime() {
    List<SimReplica> all = s.sim.replicas();
    s.sim
        .scheduler()
        .every(
            100,
            () -> true,
            () -> all.stream()
                .filter(each ->
                    each.recovery().reports().isEmpty() && !each.recovery().isDue())
                .forEach(each -> each.recoverWhenPeersAgree(100_000)));

    s.sim.await("all have recovered", () -> {
      assertThat(all).filteredOn(each -> each.recovery().isDue()).hasSizeLessThanOrEqualTo(1);
      return all.stream().noneMatch(each -> each.recovery().reports().isEmpty());
    });
    s.finish();
  }

  @Test
  void aRecoveryIsPutOffWhileAnotherReplicaIsUpButStillRecovering() {
    s.network.drop("2>*", PeerMessage.NewKey.class);
    s.sim.replica(2).recover(false);

    s.sim.replica(1).recoverWhenPeersAgree(MAX_WAIT_MILLIS);
    s.sim.scheduler().runFor(3_000);

    assertThat(s.sim.replica(1).recovery().isDue()).isFalse();
    assertThat(s.cluster().epoch()).isZero();
  }

  @Test
  void aPrimaryStepsDownBeforeItRestartsToRecover() {
    SimReplica primary = s.sim.replica(0);
    s.network.drop("0>*", PeerMessage.NewKey.class);

    long waited = s.millisOf(() -> {
      primary.recoverWhenPeersAgree(MAX_WAIT_MILLIS);
      s.sim.await("the primary has restarted", primary.recovery()::isDue);
    });
    primary.kill();
    s.sim.scheduler().runFor(150);

    assertThat(waited).isLessThan(OrderingEnvironment.DEFAULT_TIMEOUT_MILLIS / 2);
    assertThat(s.view(1)).isEqualTo(1);
    assertThat(s.status(1).active()).isTrue();
  }

  /**
   * Byzantine backup 1 announces that it steps down from view 0. No replica may complain of the
   * real primary because of that.
   */
  @Test
  void onlyThePrimaryCanStepDown() {
    s.sim.stopAsFaulty(s.sim.replica(1));

    s.newSender(new ReplicaId(1)).sendBytes(new PeerMessage.SteppingDown(0).encode(), s.allBut(1));
    s.runBriefly();

    assertThat(s.network.sent("*>*", PeerMessage.Complained.class)).isEmpty();
  }

  @Test
  void anAdminsChangeDuringARecoveryOnlyDelaysTheRecovery() {
    s.network.drop("1>*", PeerMessage.NewKey.class);
    s.sim.replica(1).recover(false);
    s.write(1);
    ScriptedAdmin admin = new ScriptedAdmin(s);
    admin.reconfigure(admin.plan().revokeClient(SimKeys.FAULTY_CLIENT));

    s.network.heal();

    assertThat(RecoveryScripts.awaitReport(s, s.sim.replica(1)))
        .contains("epoch 2", "nothing wrong");
    s.sim.stopAsFaulty(s.sim.replica(2));
    s.finish();
  }

  @Test
  void aReplicaWithANonsecureCounterRecoversRepeatedly() {
    ScriptedCluster nonsecure = RecoveryScripts.startCluster(protocol, UsigBackend.NONSECURE);
    SimReplica machine = nonsecure.sim.replica(1);
    machine.recover(false);
    RecoveryScripts.awaitReport(nonsecure, machine);

    machine.recover(false);

    assertThat(nonsecure.millisOf(() -> RecoveryScripts.awaitReport(nonsecure, machine)))
        .isGreaterThan(RenewalTally.INTERVAL_MILLIS - 1_000);
    nonsecure.sim.stopAsFaulty(nonsecure.sim.replica(2));
    nonsecure.finish();
  }

  /**
   * Replica 1 recovers three times, then replica 2 once, then replica 1 again. The least interval
   * between one replica's key renewals is 10 s, and doubles with each renewal until f other
   * replicas have renewed. The waits are therefore 0, 20, 40, 0 and 10 s.
   */
  @Test
  @Tag("long")
  void aReplicaThatKeepsRenewingItsKeysWaitsLongerUntilAnotherHasRenewed() {
    List<Long> seconds = new ArrayList<>();
    for (int index : List.of(1, 1, 1, 2, 1)) {
      s.sim.replica(index).recover(false);
      seconds.add(Math.round(
              s.millisOf(() -> RecoveryScripts.awaitReport(s, s.sim.replica(index))) / 10_000.0)
          * 10);
    }

    assertThat(seconds).containsExactly(0L, 20L, 40L, 0L, 10L);
  }

  /**
   * Replica 1's key renewal is kept from its peers during 12 windows of writes. Under MinBFT and
   * MinZyzzyva the next epoch starts the replica's stream at the renewal's counter value, but the
   * replica keeps the bundles after that value for only a limited number of slots. It must
   * therefore certify its keys again in time.
   */
  @Test
  void aKeyRenewalThatIsDelayedForManyWindowsLeavesNoGapInTheStream() {
    s.network.drop("1>*", PeerMessage.NewKey.class);
    s.sim.replica(1).recover(false);
    for (int windows = 0; windows < 12; windows++) {
      s.write(ScriptedCluster.WINDOW);
      s.sim.scheduler().runFor(100);
    }

    s.network.heal();

    assertThat(RecoveryScripts.awaitReport(s, s.sim.replica(1)))
        .contains("epoch 1", "nothing wrong");
    s.sim.stopAsFaulty(s.sim.replica(2));
    s.finish();
  }

  /** An intruder has left a record with a right checksum, which no replica would have written. */
  @Test
  void aReplicaGivesUpALogThatCannotBeReplayed() throws IOException {
    SimReplica machine = s.sim.replica(1);
    machine.kill();
    try (Log log = Log.open(machine.disk(), machine.storedData().log(), (address, record) -> {})) {
      log.append(List.of(new byte[] {0, 127}));
      log.sync();
    }
    assertThatThrownBy(machine::start).isInstanceOf(MalformedException.class);

    machine.recover(true);
    assertThat(RecoveryScripts.awaitReport(s, machine)).contains("its log could not be used");
    s.sim.stopAsFaulty(s.sim.replica(2));
    s.finish();
  }

  /**
   * Without a recovery, the operator stages keys and a counter, and the admin's change names them.
   */
  @Test
  void aReplicaWithALostLogAndStagedKeysStaysUpUntilAnAdminReplacesIt() {
    SimReplica machine = s.sim.replica(1);
    damageLog(machine);
    ScriptedAdmin admin = new ScriptedAdmin(s);
    SimReconfigurationPlan plan = admin.plan().rotateKeys(1).renewCounter(1);
    machine.recovery().markSuspect();
    machine.start();
    s.network.clearRecorded();
    s.write(2);
    assertThat(machine.lifecycleState()).isEqualTo(LifecycleState.JOINING);
    assertThat(s.network.sent("1r>*c", Object.class)).isEmpty();

    admin.reconfigure(plan);
    s.sim.await("replica 1 is a member", () -> machine.lifecycleState() == LifecycleState.MEMBER);
    s.sim.stopAsFaulty(s.sim.replica(2));
    s.finish();
  }

  /**
   * Stops a replica, and flips 20 bits in its log. The start in between records that the whole log
   * is synced, so that the damage cannot pass for a torn tail.
   */
  private static void damageLog(SimReplica machine) {
    machine.kill();
    machine.start();
    machine.kill();
    IntStream.range(0, 20).forEach(unused -> machine.disk().flipSyncedBit());
  }
}
