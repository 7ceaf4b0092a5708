package dev.tagma.internal.conformance;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.tagma.internal.cluster.Cadence;
import dev.tagma.internal.cluster.ExecutionRules;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.replica.Environment;
import dev.tagma.internal.replica.PeerMessage;
import dev.tagma.internal.script.Admin;
import dev.tagma.internal.script.Script;
import dev.tagma.internal.sim.SimKeys;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.EnumSource;

/** Who leads view 0 of an epoch. */
@ParameterizedClass(name = "{0}")
@EnumSource(ProtocolKind.class)
class FirstPrimaryTest {
  private final ProtocolKind protocol;
  private Script s;

  FirstPrimaryTest(ProtocolKind protocol) {
    this.protocol = protocol;
    s = Recoveries.cluster(protocol, ExecutionRules.LATEST);
  }

  @Test
  void aDeposedPrimaryDoesNotRegainTheLeadByRenewing() {
    s.write(1);
    s.depose(0, s.allBut());

    for (int round = 0; round < 3; round++) {
      assertThat(renew(0)).isNotZero();
    }
    s.finish();
  }

  @Test
  void norDoesItWhenAnotherRenews() {
    s.write(1);
    s.depose(0, s.allBut());

    assertThat(renew(2)).isNotZero();
    s.finish();
  }

  @Test
  void theNextInLineDoesNotGainTheLeadByRenewing() {
    s.write(1);

    assertThat(renew(1)).isNotEqualTo(1);
    s.finish();
  }

  @Test
  void aReplicaThatIsDownIsPassedOver() {
    s.write(1);
    s.sim.replica(1).kill();

    assertThat(renew(0)).isGreaterThan(1);
    s.write(1);
    assertThat(s.view(0)).isZero();
  }

  @Test
  void aWitnessesConsentDoesNotLeaveTheLeadWithTheReplicaThatRenews() {
    assumeTrue(protocol.maxWitnesses(1) > 0);
    SimKeys keys = new SimKeys(
        protocol, 1, 1, Cadence.DEFAULT, UsigForm.usual(protocol), 0, UsigBackend.DAEMON);
    s = new Script(keys, 1, Environment.DEFAULT_TIMEOUT_MILLIS).startAllBut();
    s.write(1);
    s.cluster().executors().stream()
        .skip(1)
        .forEach(other -> s.wires.drop("0>" + other.index(), PeerMessage.NewKey.class));

    s.sim.replica(0).recover(false);
    s.sim.await("it has renewed its keys", () -> s.cluster().epoch() == 1);

    assertThat(s.cluster().primary(0).index()).isNotZero();
  }

  @Test
  void theReplicaThatAChangeNamesLeadsAndIsSucceededInCyclicOrder() {
    int last = s.cluster().size() - 1;
    Admin admin = new Admin(s);
    admin.reconfigure(admin.plan().lead(last));
    s.wires.forget();
    s.write(2);
    assertThat(s.wires.sent(last + ">*", PeerMessage.Offer.class)).isNotEmpty();
    assertThat(s.wires.sent("0>*", PeerMessage.Offer.class)).isEmpty();

    s.sim.replica(last).kill();
    s.finish();

    assertThat(s.view(0)).isOne();
    assertThat(s.wires.sent("0>*", PeerMessage.Offer.class)).isNotEmpty();
  }

  @Test
  void underVersion1ItIsAlwaysReplica0() {
    s = Recoveries.cluster(protocol, ExecutionRules.VERSION_1);

    assertThat(renew(0)).isZero();
    s.finish();
  }

  /** Has a replica renew its keys, and returns the first primary of the epoch that names them. */
  private int renew(int index) {
    s.sim.replica(index).recover(false);
    Recoveries.awaitReport(s, s.sim.replica(index));
    return s.cluster().primary(0).index();
  }
}
