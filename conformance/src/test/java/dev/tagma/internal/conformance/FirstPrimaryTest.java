package dev.tagma.internal.conformance;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.cluster.ExecutionRules;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.replica.PeerMessage;
import dev.tagma.internal.script.Admin;
import dev.tagma.internal.script.Script;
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
