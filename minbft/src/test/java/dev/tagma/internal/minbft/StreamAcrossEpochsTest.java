package dev.tagma.internal.minbft;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.epoch.AdminCommand;
import dev.tagma.internal.epoch.ConfigChange;
import dev.tagma.internal.epoch.CounterStartValues;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.minbft.Message.CertifiedBundle;
import dev.tagma.internal.minbft.Message.Progress;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.replica.peer.AdminMessage;
import dev.tagma.internal.replica.peer.PeerMessage;
import dev.tagma.internal.sim.cluster.SimReplica;
import dev.tagma.internal.sim.fault.SimReconfigurationPlan;
import dev.tagma.internal.sim.protocol.ForwardingLog;
import dev.tagma.internal.sim.protocol.Hosts;
import dev.tagma.internal.sim.script.ScriptedAdmin;
import dev.tagma.internal.sim.script.ScriptedCluster;
import dev.tagma.internal.usig.Usig;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import org.junit.jupiter.api.Test;

/**
 * Tests streams that continue from one epoch into the next, because their replicas keep their
 * trusted counters.
 */
class StreamAcrossEpochsTest {
  private final ScriptedCluster s = new ScriptedCluster(ProtocolKind.MINBFT, 1);
  private final ScriptedAdmin admin = new ScriptedAdmin(s);

  @Test
  void allReplicasBeginAStreamAtItsStartValueAndNoCurrentBundlePassesForAPlaceholder() {
    s.startAllBut().write(2);
    admin.reconfigure(admin.plan());
    s.network.clearRecorded();
    ByzantineMinBft byzantine = new ByzantineMinBft(s, 0);
    s.network.drop("1>2").drop("2>1");
    Position start = byzantine.tip;
    Batch a = s.batch("a");
    CertifiedBundle first = byzantine.prepare(a);
    byzantine.offer(a, 1);
    byzantine.send(first, 1);

    byzantine.tip = start;
    Batch b = s.batch("b");
    CertifiedBundle second = byzantine.prepare(b);
    for (long epoch : List.of(0L, 1L)) {
      byzantine.send(new CertifiedBundle(first.bundle().asPlaceholder(epoch), first.ui()), 2);
      s.runBriefly();
      byzantine.offer(b, 2);
      byzantine.send(second, 2);
      s.runBriefly();
    }

    assertThat(s.finalOrder()).isEqualTo("a");
    assertThat(s.sim.executed(2)).isEqualTo(start.slot());
    assertThat(s.sim.network().rejections()).hasSize(2);
  }

  @Test
  void aVoteOfTheOldEpochForASlotAfterItsEndDoesNotCountInTheNew() {
    s.startAllBut().write(2);
    s.network.drop("*>*", PeerMessage.Endorsement.class);
    admin.submitAndAwaitOutcome(admin.prepare(admin.plan()));
    s.submit("a", 0);
    CertifiedBundle late = ByzantineMinBft.streamOf(s, 0, 0).stream()
        .max(Comparator.comparingLong(each -> each.bundle().counter()))
        .orElseThrow();
    s.network.heal().drop("0>*", CertifiedBundle.class);
    s.runBriefly();
    new ByzantineMinBft(s, 2).send(late, 1);
    s.runBriefly();

    assertThat(s.cluster().member(late.bundle().sender()).usigStart())
        .isLessThan(late.bundle().counter());
    assertThat(s.sim.network().rejections())
        .singleElement()
        .asString()
        .endsWith("a bundle's USIG certificate is not valid");
  }

  @Test
  void bundlesAfterTheStartValueSurviveTruncationAndRestarts() {
    s.startAllBut().write(2);
    AdminCommand.Reconfigure command = admin.prepare(admin.plan());
    for (int round = 0; round < 3; round++) {
      s.write(5 * ScriptedCluster.WINDOW);
      s.sim.replicas().forEach(SimReplica::cutPower);
      s.sim.heal();
    }
    admin.submitAndAwaitEpoch(command);

    s.finish();
  }

  @Test
  void inheritedBundlesAreDroppedWithoutAVoteOrACheckpointOfTheNewEpoch() {
    s.startAllBut().write(2);
    AdminCommand.Reconfigure command = admin.prepare(admin.plan());
    s.write(3);
    admin.submitAndAwaitEpoch(command);
    s.runBriefly();

    assertThat(s.network.last("1>*", Progress.class).provenTruncationPoints())
        .isEqualTo(s.sim.replicas().stream().map(SimReplica::counterValuesSpent).toList());
  }

  @Test
  void aBundleWhoseUsigCertificateWasLostIsCertifiedAgainThoughATruncationPointHasPassedIt() {
    // Dropping lazily logged records gives a log that holds a truncation point, but not the USIG
    // certificate of the bundle at that point. A real replica gets such a log if a power cut loses
    // the certificate, and its next run logs the truncation point and stops before the counter
    // answers.
    AtomicBoolean losing = new AtomicBoolean();
    SimReplica replica = s.sim.replica(1);
    replica
        .build()
        .wrapHost(host -> Hosts.withLog(host, new ForwardingLog(host.log()) {
          @Override
          public void writeLazily(Encodable record) {
            if (!losing.get()) {
              super.writeLazily(record);
            }
          }
        }));
    s.start(0, 1).write(ScriptedCluster.INTERVAL - 2);
    AdminCommand.Reconfigure command = admin.prepare(admin.plan());
    losing.set(true);
    s.write(1);
    s.runBriefly();
    replica.kill();
    losing.set(false);
    replica.start();
    s.write(1);
    admin.submitAndAwaitEpoch(command);

    s.finish();
  }

  @Test
  void aReplicaWhoseLogDoesNotReachBackToItsStartValueStopsAndDoesNotSkip() {
    s.startAllBut().write(2);
    s.network.drop("c>2", AdminMessage.AskReady.class);
    AdminCommand.Reconfigure command = admin.prepare(admin.plan());
    s.write(20 * ScriptedCluster.WINDOW);
    List<String> fatalErrors = new ArrayList<>();
    SimReplica unasked = s.sim.replica(2);
    unasked.setFailureHandler(failure -> {
      fatalErrors.add(failure.getMessage());
      s.sim.stopAsFaulty(unasked);
    });
    admin.submitAndAwaitEpoch(command);
    s.runBriefly();
    assertThat(fatalErrors).singleElement().asString().contains("which its log does not hold");

    admin.reconfigure(admin.plan().wipe(2));
    s.sim.replica(1).kill();
    s.finish();
  }

  @Test
  void aByzantineReplicaCannotRaiseAnotherReplicasStartValue() {
    Map<ReplicaId, List<Long>> answers =
        Map.of(new ReplicaId(0), List.of(7L, 900L, 5L), new ReplicaId(1), List.of(3L, 5L, 4L));

    assertThat(CounterStartValues.assign(admin.plan().change(), s.cluster(), answers)
            .members())
        .extracting(ConfigChange.Member::usigStart)
        .containsExactly(7L, 5L, 4L);
  }

  @Test
  void aCounterThatIsALittleShortOfItsStartValueCatchesUp() {
    s.startAllBut().write(2);
    s.runBriefly();
    Usig outside = s.sim.keys().usig(new ReplicaId(2), s.sim.replica(2).counterValuesSpent());
    s.sim.replica(2).kill();
    s.sim.replica(2).replaceUsig(outside);
    AdminCommand.Reconfigure command = admin.prepare(admin.plan());
    long raised = outside.counter() + ScriptedCluster.WINDOW;

    admin.submitAndAwaitEpoch(new AdminCommand.Reconfigure(
        CounterStartValues.withValue(command.change(), new ReplicaId(2), raised),
        command.lastSlot()));
    s.sim.replica(2).enterEpoch(s.sim.epochs());
    s.runBriefly();
    s.sim.replica(1).kill();

    s.finish();
    assertThat(outside.counter()).isGreaterThan(raised);
  }

  @Test
  void aSilentReplicasStartValueThatWasLoweredByMoreThanAWindowIsDisputed() {
    assertThat(disputed(admin.plan(), 900 - ScriptedCluster.WINDOW)).isEmpty();
    assertThat(disputed(admin.plan(), 899 - ScriptedCluster.WINDOW))
        .containsExactly(new ReplicaId(2));
    assertThat(disputed(admin.plan().renewCounter(2), 0)).isEmpty();
  }

  /**
   * Returns the replicas whose start values are disputed, if replica 0 reports a false value for
   * every counter, replica 1 reports 900, and replica 2 is silent.
   */
  private List<ReplicaId> disputed(SimReconfigurationPlan plan, long falseValue) {
    Map<ReplicaId, List<Long>> answers = Map.of(
        new ReplicaId(0),
        List.of(falseValue, falseValue, falseValue),
        new ReplicaId(1),
        List.of(900L, 900L, 900L));
    return CounterStartValues.disputed(
        CounterStartValues.assign(plan.change(), s.cluster(), answers), s.cluster(), answers);
  }

  @Test
  void aStreamMayInheritMoreThanOneLogRecordHolds() {
    AtomicLong inheritedBytes = new AtomicLong();
    // Replaying a bundle twice changes nothing, so copies of the records can simulate a long
    // stream.
    s.sim.replica(1).build().wrapEpochCarryOver(records -> {
      List<Encodable> copies = new ArrayList<>();
      while (!records.isEmpty() && inheritedBytes.get() <= Limits.RECORD_BYTES) {
        copies.addAll(records);
        records.forEach(record -> inheritedBytes.addAndGet(record.encode().length));
      }
      return copies;
    });
    s.start(0, 1).write(2);
    AdminCommand.Reconfigure command = admin.prepare(admin.plan());
    s.write(3);
    admin.submitAndAwaitEpoch(command);
    s.write(1);
    s.sim.replica(1).cutPower();
    s.start(1).finish();

    assertThat(inheritedBytes).hasValueGreaterThan(Limits.RECORD_BYTES);
  }

  @Test
  void aPowerCutAmongTheInheritedRecordsLosesNone() {
    SimReplica replica = s.sim.replica(1);
    AtomicBoolean armed = new AtomicBoolean();
    AtomicInteger cuts = new AtomicInteger();
    replica.build().wrapEpochCarryOver(records -> {
      if (armed.getAndSet(false)) {
        // Cut the power after the inherited records are written, but before they are synced.
        replica.failAfter(1, () -> {
          cuts.incrementAndGet();
          replica.cutPower();
          s.sim.scheduler().after(1_000, replica::start);
        });
      }
      return records;
    });
    s.start(0, 1).write(2);

    for (int round = 0; round < 20; round++) {
      AdminCommand.Reconfigure command = admin.prepare(admin.plan());
      s.write(6);
      armed.set(true);
      admin.submitAndAwaitEpoch(command);
      s.write(1);
    }

    assertThat(cuts).hasValue(20);
  }
}
