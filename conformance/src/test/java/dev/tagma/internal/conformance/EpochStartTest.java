package dev.tagma.internal.conformance;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.epoch.Decree;
import dev.tagma.internal.epoch.Epochs;
import dev.tagma.internal.replica.PeerMessage;
import dev.tagma.internal.script.Admin;
import dev.tagma.internal.script.Script;
import dev.tagma.internal.sim.Plan;
import dev.tagma.internal.sim.Post;
import dev.tagma.internal.sim.SimKeys;
import dev.tagma.internal.sim.SimReplica;
import dev.tagma.internal.state.Keyspace;
import dev.tagma.internal.state.Platform;
import dev.tagma.internal.state.Store;
import dev.tagma.internal.state.StoredState;
import dev.tagma.internal.state.Writes;
import dev.tagma.internal.util.Halt;
import java.util.EnumSet;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.EnumSource;

/** How replicas get into a new epoch, and get its state. */
@ParameterizedClass(name = "{0}")
@EnumSource(ProtocolKind.class)
class EpochStartTest {
  private final ProtocolKind protocol;
  private final Script s;
  private final Admin admin;

  EpochStartTest(ProtocolKind protocol) {
    this.protocol = protocol;
    s = Script.withTimers(protocol, 1).startAllBut();
    admin = new Admin(s);
    s.write(2);
  }

  @Test
  void aClusterGoesThroughEveryOtherProtocolAndToAnotherFAndBack() {
    for (ProtocolKind next : EnumSet.complementOf(EnumSet.of(protocol))) {
      admin.enact(admin.prepare(admin.plan().reshape(next, 1, 0)));
      s.finish();
    }
    for (int f : List.of(2, 1)) {
      admin.enact(admin.prepare(admin.plan().reshape(ProtocolKind.MINBFT, f, 0)));
      s.finish();
    }

    assertThat(s.oracle.commandsExecuted()).isEqualTo(ProtocolKind.values().length + 3);
  }

  @Test
  void aReplicaThatWasDownForThreeChangesVotesAgain() {
    s.sim.replica(2).cutPower();
    for (int rotated = 0; rotated < 3; rotated++) {
      admin.enact(admin.prepare(admin.plan().rotateKeys(rotated)));
      s.write(Script.INTERVAL);
    }
    s.sim.replica(2).start();
    s.settle();

    finishWithout(1);
  }

  @Test
  void aReplicaThatLostItsLogVotesAgainWithNewKeysAndANewCounter() {
    s.sim.writeOff(s.sim.replica(2));
    admin.reconfigure(admin.plan().wipe(2));

    finishWithout(1);
  }

  @Test
  void aPowerCutOfAllAtAnyStepOfTheChangeLosesNothing() {
    AtomicBoolean cut = new AtomicBoolean(true);
    int steps = 0;
    for (; cut.getAndSet(false); steps++) {
      Decree.Reconfigure decree = admin.prepare(admin.plan());
      s.sim.replica(1).failAfter(steps, () -> {
        cut.set(true);
        s.sim.replicas().forEach(SimReplica::cutPower);
        s.sim.scheduler().after(1_000, s.sim::heal);
      });
      admin.enact(decree);
      s.sim.await("replica 1 is in the new epoch", () -> s.sim.status(1).isPresent());
      s.sim.heal();
      s.write(1);
    }

    s.finish();
    assertThat(steps).isGreaterThan(20);
  }

  @Test
  void aRetireeThatAloneHasTheStateStaysUntilMoreThanFNewMembersHaveIt() {
    List<SimReplica> old = s.sim.replicas();
    Plan plan = admin.plan();
    IntStream.of(s.allBut()).forEach(plan::replace);
    s.wires.drop("*>01345", PeerMessage.StatePart.class);
    admin.reconfigure(plan);
    assertThat(s.wires.sent("2>r", PeerMessage.HasState.class)).isNotEmpty();
    old.stream().skip(1).forEach(s.sim::writeOff);
    s.sim.writeOff(s.sim.replica(2));
    old.get(0).cutPower();
    old.get(0).start();

    s.finish();
    s.settle();
    assertThat(old.get(0).isGone()).isTrue();
  }

  @Test
  void aWitnessFollowsAChangeAndFetchesTheStateWhenOneMakesItAnExecutor() {
    assumeTrue(protocol.maxWitnesses(1) > 0);
    int last = s.cluster().size() - 1;
    admin.reconfigure(admin.plan().reshape(protocol, 1, protocol.maxWitnesses(1)));
    s.write(Script.INTERVAL);
    admin.reconfigure(admin.plan().rotateKeys(last));
    s.finish();
    assertThat(s.wires.sent("*>" + last, PeerMessage.StatePart.class)).isEmpty();
    admin.reconfigure(admin.plan().reshape(protocol, 1, 0));

    finishWithout(1);
    assertThat(s.wires.sent("*>" + last, PeerMessage.StatePart.class)).isNotEmpty();
  }

  @Test
  void aNewWitnessThatAloneHasTheStateServesIt() {
    assumeTrue(protocol.maxWitnesses(1) > 0);
    Plan plan = admin.plan().reshape(protocol, 1, protocol.maxWitnesses(1));
    s.wires.drop("r>*", PeerMessage.StatePart.class);
    admin.reconfigure(plan.replace(0).replace(1).replace(2));

    s.write(1);
    s.sim.awaitAgreement();
  }

  @Test
  void aHalfFetchedStateThatHoldsADroppedDecreeDoesNotKeepAReplicaOut() {
    SimReplica replica = s.sim.replica(2);
    s.write(Script.INTERVAL);
    s.settle();
    replica.kill();
    Cluster dropped = admin.plan().revoke(SimKeys.ROGUE).change().applyTo(s.cluster());
    Writes speculated = new Writes();
    speculated.put(Platform.CONFIGURATION, Bytes.of(dropped.encode()));
    StoredState.open(replica.remains().store(), s.cluster()).storePartial(speculated);
    admin.reconfigure(admin.plan());
    replica.start();
    s.settle();

    finishWithout(1);
  }

  @Test
  void aStateWithATrueTreeThatIsNotTheOriginIsRepairedBeforeAnythingRunsOnIt() {
    admin.reconfigure(admin.plan());
    s.sim.awaitAgreement();
    SimReplica replica = s.sim.replica(2);
    replica.kill();
    Store store = replica.remains().store();
    Bytes planted = Keyspace.SERVICE.key("planted");
    Writes forged = new Writes();
    forged.put(planted, Bytes.EMPTY);
    StoredState state = StoredState.open(store, s.cluster());
    state.store(state.prepare(s.cluster().startSlot(), s.cluster().startHistory(), forged));

    replica.start();
    s.settle();

    assertThat(replica.repairs()).isOne();
    assertThat(store.get(planted)).isEmpty();
    assertThat(s.status(2).stored()).isEqualTo(s.cluster().origin().orElseThrow());
    finishWithout(1);
  }

  @Test
  void aConfigurationWithoutTheEpochsBeforeItWillDoForAnEmptyLogOnly() {
    SimReplica old = s.sim.replica(1);
    s.wires.drop("*>r", Post.Handovers.class);
    old.kill();
    admin.reconfigure(admin.plan().replace(2));
    Epochs bare = Epochs.of(s.cluster());

    assertThatThrownBy(() -> old.enter(bare))
        .isInstanceOf(Halt.class)
        .hasMessageContaining("knows none before epoch 1");
    s.sim.replica(2).enter(bare);
    finishWithout(1);
  }

  /** Every other replica is then needed. */
  private void finishWithout(int replica) {
    s.sim.replica(replica).kill();
    s.finish();
  }
}
