package dev.tagma.internal.conformance;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.epoch.AdminCommand;
import dev.tagma.internal.epoch.EpochChain;
import dev.tagma.internal.error.FatalException;
import dev.tagma.internal.replica.peer.PeerMessage;
import dev.tagma.internal.sim.cluster.SimReplica;
import dev.tagma.internal.sim.fault.SimReconfigurationPlan;
import dev.tagma.internal.sim.keys.SimKeys;
import dev.tagma.internal.sim.network.Packet;
import dev.tagma.internal.sim.script.ScriptedAdmin;
import dev.tagma.internal.sim.script.ScriptedCluster;
import dev.tagma.internal.state.StoredState;
import dev.tagma.internal.state.SystemKeys;
import dev.tagma.internal.store.Keyspace;
import dev.tagma.internal.store.OrderedStore;
import dev.tagma.internal.store.Writes;
import java.util.EnumSet;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.EnumSource;

/**
 * Tests of how replicas enter a new epoch, and get the state of its initial checkpoint from the old
 * and the new members.
 */
@ParameterizedClass(name = "{0}")
@EnumSource(ProtocolKind.class)
class EpochStartTest {
  private final ProtocolKind protocol;
  private final ScriptedCluster s;
  private final ScriptedAdmin admin;

  EpochStartTest(ProtocolKind protocol) {
    this.protocol = protocol;
    s = ScriptedCluster.withTimers(protocol, 1).startAllBut();
    admin = new ScriptedAdmin(s);
    s.write(2);
  }

  @Test
  void aClusterGoesThroughEveryOtherProtocolAndToAnotherFAndBack() {
    for (ProtocolKind next : EnumSet.complementOf(EnumSet.of(protocol))) {
      admin.submitAndAwaitEpoch(admin.prepare(admin.plan().reshape(next, 1, 0)));
      s.finish();
    }
    for (int f : List.of(2, 1)) {
      admin.submitAndAwaitEpoch(admin.prepare(admin.plan().reshape(ProtocolKind.MINBFT, f, 0)));
      s.finish();
    }

    assertThat(s.oracle.commandsExecuted()).isEqualTo(ProtocolKind.values().length + 3);
  }

  /**
   * Replica 2 is down during three epochs, in which replicas 0, 1 and 2 get new keys. It must then
   * follow the three epoch certificates and catch up.
   */
  @Test
  void aReplicaThatWasDownForThreeChangesVotesAgain() {
    s.sim.replica(2).cutPower();
    for (int rotated = 0; rotated < 3; rotated++) {
      admin.submitAndAwaitEpoch(admin.prepare(admin.plan().rotateKeys(rotated)));
      s.write(ScriptedCluster.INTERVAL);
    }
    s.sim.replica(2).start();
    s.runBriefly();

    finishWithout(1);
  }

  @Test
  void aReplicaThatLostItsLogVotesAgainWithNewKeysAndANewCounter() {
    s.sim.stopAsFaulty(s.sim.replica(2));
    admin.reconfigure(admin.plan().wipe(2));

    finishWithout(1);
  }

  /**
   * Each iteration changes the epoch, and cuts the power of all replicas one step later in replica
   * 1's writing, syncing and certifying than the iteration before. The loop ends when a change
   * completes before that step comes.
   */
  @Test
  void aPowerCutOfAllAtAnyStepOfTheChangeLosesNothing() {
    AtomicBoolean powerWasCut = new AtomicBoolean(true);
    int steps = 0;
    for (; powerWasCut.getAndSet(false); steps++) {
      AdminCommand.Reconfigure command = admin.prepare(admin.plan());
      s.sim.replica(1).failAfter(steps, () -> {
        powerWasCut.set(true);
        s.sim.replicas().forEach(SimReplica::cutPower);
        s.sim.scheduler().after(1_000, s.sim::heal);
      });
      admin.submitAndAwaitEpoch(command);
      s.sim.await("replica 1 is in the new epoch", () -> s.sim.status(1).isPresent());
      s.sim.heal();
      s.write(1);
    }

    s.finish();
    assertThat(steps).isGreaterThan(20);
  }

  /**
   * An admin replaces all replicas. Only the new replica 2 receives the state, and tells the
   * retiring replicas so. Then it stops for good, as do all retiring replicas but one. That last
   * retiring replica must not have left on the word of f members, and must serve the state even
   * after a power cut.
   */
  @Test
  void aRetiringReplicaThatAloneHasTheStateStaysUntilMoreThanFNewMembersHaveIt() {
    List<SimReplica> old = s.sim.replicas();
    SimReconfigurationPlan plan = admin.plan();
    IntStream.of(s.allBut()).forEach(plan::replace);
    s.network.drop("*>01345", PeerMessage.StatePart.class);
    admin.reconfigure(plan);
    assertThat(s.network.sent("2>r", PeerMessage.HasState.class)).isNotEmpty();
    old.stream().skip(1).forEach(s.sim::stopAsFaulty);
    s.sim.stopAsFaulty(s.sim.replica(2));
    old.get(0).cutPower();
    old.get(0).start();

    s.finish();
    s.runBriefly();
    assertThat(old.get(0).hasLeftCluster()).isTrue();
  }

  @Test
  void aWitnessFollowsEpochsAndFetchesTheStateOnlyWhenItBecomesAnExecutor() {
    assumeTrue(protocol.maxWitnesses(1) > 0);
    int last = s.cluster().size() - 1;
    admin.reconfigure(admin.plan().reshape(protocol, 1, protocol.maxWitnesses(1)));
    s.write(ScriptedCluster.INTERVAL);
    admin.reconfigure(admin.plan().rotateKeys(last));
    s.finish();
    assertThat(s.network.sent("*>" + last, PeerMessage.StatePart.class)).isEmpty();
    admin.reconfigure(admin.plan().reshape(protocol, 1, 0));

    finishWithout(1);
    assertThat(s.network.sent("*>" + last, PeerMessage.StatePart.class)).isNotEmpty();
  }

  /**
   * One change replaces executors 0 to 2, and turns the remaining executors into witnesses. The
   * retiring replicas' state does not get through, so the new executors have to fetch it from those
   * witnesses.
   */
  @Test
  void aNewWitnessThatAloneHasTheStateServesIt() {
    assumeTrue(protocol.maxWitnesses(1) > 0);
    SimReconfigurationPlan plan = admin.plan().reshape(protocol, 1, protocol.maxWitnesses(1));
    s.network.drop("r>*", PeerMessage.StatePart.class);
    admin.reconfigure(plan.replace(0).replace(1).replace(2));

    s.write(1);
    s.sim.awaitAgreement();
  }

  /**
   * Replica 2 stops in the middle of a state transfer. Its partial state holds a configuration that
   * the cluster never adopts, as if from an admin command that was rolled back. The replica must
   * still start and catch up, so a partial state must not be checked against the cluster's
   * configuration.
   */
  @Test
  void aHalfFetchedStateThatHoldsADroppedConfigurationDoesNotKeepAReplicaOut() {
    SimReplica replica = s.sim.replica(2);
    s.write(ScriptedCluster.INTERVAL);
    s.runBriefly();
    replica.kill();
    ClusterConfig dropped =
        admin.plan().revokeClient(SimKeys.FAULTY_CLIENT).change().applyTo(s.cluster());
    Writes speculated = new Writes();
    speculated.put(SystemKeys.CONFIGURATION, Bytes.of(dropped.encode()));
    StoredState.open(replica.storedData().store(), s.cluster()).storePartial(speculated);
    admin.reconfigure(admin.plan());
    replica.start();
    s.runBriefly();

    finishWithout(1);
  }

  /**
   * An entry is planted in replica 2's state at the epoch's initial checkpoint, and the Merkle tree
   * is updated to match. Only the state root in the epoch certificate shows that the state is
   * wrong.
   */
  @Test
  void aConsistentStateThatIsNotTheInitialCheckpointIsRepairedBeforeAnythingRunsOnIt() {
    admin.reconfigure(admin.plan());
    s.sim.awaitAgreement();
    SimReplica replica = s.sim.replica(2);
    replica.kill();
    OrderedStore store = replica.storedData().store();
    Bytes planted = Keyspace.SERVICE.key("planted");
    Writes forged = new Writes();
    forged.put(planted, Bytes.EMPTY);
    StoredState state = StoredState.open(store, s.cluster());
    state.store(state.computeNext(s.cluster().startSlot(), s.cluster().startHistory(), forged));

    replica.recovery().markSuspect();
    replica.start();
    s.runBriefly();

    assertThat(replica.repairs()).isOne();
    assertThat(store.get(planted)).isEmpty();
    assertThat(s.status(2).stored()).isEqualTo(s.cluster().initialCheckpoint().orElseThrow());
    finishWithout(1);
  }

  /**
   * Two replicas are given the configuration of epoch 1 without its epoch certificate. Replica 1,
   * whose log is of epoch 0, must stop. The new replica 2, whose log is empty, must join.
   */
  @Test
  void onlyAReplicaWithAnEmptyLogCanStartFromAConfigurationWithoutEarlierEpochs() {
    SimReplica old = s.sim.replica(1);
    s.network.drop("*>r", Packet.EpochCertificates.class);
    old.kill();
    admin.reconfigure(admin.plan().replace(2));
    EpochChain latestOnly = EpochChain.of(s.cluster());

    assertThatThrownBy(() -> old.enterEpoch(latestOnly))
        .isInstanceOf(FatalException.class)
        .hasMessageContaining("knows none before epoch 1");
    s.sim.replica(2).enterEpoch(latestOnly);
    finishWithout(1);
  }

  /**
   * Kills a replica, and has the others complete a write. With f=1 that write needs all of them,
   * which shows that each of them votes.
   */
  private void finishWithout(int replica) {
    s.sim.replica(replica).kill();
    s.finish();
  }
}
