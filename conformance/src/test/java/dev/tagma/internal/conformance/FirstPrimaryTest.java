package dev.tagma.internal.conformance;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.tagma.internal.cluster.CheckpointInterval;
import dev.tagma.internal.cluster.ExecutionRules;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.replica.env.OrderingEnvironment;
import dev.tagma.internal.replica.peer.PeerMessage;
import dev.tagma.internal.sim.keys.SimKeys;
import dev.tagma.internal.sim.script.RecoveryScripts;
import dev.tagma.internal.sim.script.ScriptedAdmin;
import dev.tagma.internal.sim.script.ScriptedCluster;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.EnumSource;

/**
 * Tests of which replica is an epoch's first primary, the primary of its view 0. Any replica can
 * force a new epoch with a key renewal, so a key renewal must make neither that replica nor a
 * deposed primary the first primary.
 */
@ParameterizedClass(name = "{0}")
@EnumSource(ProtocolKind.class)
class FirstPrimaryTest {
  private final ProtocolKind protocol;
  private ScriptedCluster s;

  FirstPrimaryTest(ProtocolKind protocol) {
    this.protocol = protocol;
    s = RecoveryScripts.startCluster(protocol, ExecutionRules.LATEST);
  }

  @Test
  @Tag("long")
  void aDeposedPrimaryDoesNotRegainTheLeadByRenewingItsKeys() {
    s.write(1);
    s.forceViewChange(0, s.allBut());

    for (int round = 0; round < 3; round++) {
      assertThat(firstPrimaryAfterRecoveryOf(0)).isNotZero();
    }
    s.finish();
  }

  @Test
  void aDeposedPrimaryDoesNotRegainTheLeadWhenAnotherReplicaRenewsItsKeys() {
    s.write(1);
    s.forceViewChange(0, s.allBut());

    assertThat(firstPrimaryAfterRecoveryOf(2)).isNotZero();
    s.finish();
  }

  @Test
  void theNextReplicaInLineDoesNotGainTheLeadByRenewingItsKeys() {
    s.write(1);

    assertThat(firstPrimaryAfterRecoveryOf(1)).isNotEqualTo(1);
    s.finish();
  }

  @Test
  void aReplicaThatIsDownIsPassedOver() {
    s.write(1);
    s.sim.replica(1).kill();

    assertThat(firstPrimaryAfterRecoveryOf(0)).isGreaterThan(1);
    s.write(1);
    assertThat(s.view(0)).isZero();
  }

  /**
   * The primary's key renewal reaches no other executor, so the f+1 renewal votes are its own and a
   * witness's. A witness cannot lead. The lead must then pass to an executor that has not voted,
   * and not stay with replica 0.
   */
  @Test
  void aWitnessesRenewalVoteDoesNotLeaveTheLeadWithTheRecoveringReplica() {
    assumeTrue(protocol.maxWitnesses(1) > 0);
    SimKeys keys = new SimKeys(
        protocol,
        1,
        1,
        CheckpointInterval.DEFAULT,
        UsigForm.defaultFor(protocol),
        0,
        UsigBackend.DAEMON);
    s = new ScriptedCluster(keys, 1, OrderingEnvironment.DEFAULT_TIMEOUT_MILLIS).startAllBut();
    s.write(1);
    s.cluster().executors().stream()
        .skip(1)
        .forEach(other -> s.network.drop("0>" + other.index(), PeerMessage.NewKey.class));

    s.sim.replica(0).recover(false);
    s.sim.await("it has renewed its keys", () -> s.cluster().epoch() == 1);

    assertThat(s.cluster().primary(0).index()).isNotZero();
  }

  @Test
  void theReplicaThatAChangeNamesLeadsAndIsSucceededInCyclicOrder() {
    int last = s.cluster().size() - 1;
    ScriptedAdmin admin = new ScriptedAdmin(s);
    admin.reconfigure(admin.plan().setFirstPrimary(last));
    s.network.clearRecorded();
    s.write(2);
    assertThat(s.network.sent(last + ">*", PeerMessage.Offer.class)).isNotEmpty();
    assertThat(s.network.sent("0>*", PeerMessage.Offer.class)).isEmpty();

    s.sim.replica(last).kill();
    s.finish();

    assertThat(s.view(0)).isOne();
    assertThat(s.network.sent("0>*", PeerMessage.Offer.class)).isNotEmpty();
  }

  @Test
  void underExecutionVersion1TheFirstPrimaryIsAlwaysReplica0() {
    s = RecoveryScripts.startCluster(protocol, ExecutionRules.VERSION_1);

    assertThat(firstPrimaryAfterRecoveryOf(0)).isZero();
    s.finish();
  }

  /**
   * Recovers a replica, and returns the id of the first primary of the epoch that names its fresh
   * keys.
   */
  private int firstPrimaryAfterRecoveryOf(int index) {
    s.sim.replica(index).recover(false);
    RecoveryScripts.awaitReport(s, s.sim.replica(index));
    return s.cluster().primary(0).index();
  }
}
