package dev.tagma.internal.minbft;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.epoch.Change;
import dev.tagma.internal.epoch.Decree;
import dev.tagma.internal.epoch.StartValues;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.minbft.Message.Certified;
import dev.tagma.internal.minbft.Message.Progress;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.replica.AdminMessage;
import dev.tagma.internal.replica.PeerMessage;
import dev.tagma.internal.script.Admin;
import dev.tagma.internal.script.Script;
import dev.tagma.internal.sim.ForwardingHost;
import dev.tagma.internal.sim.Plan;
import dev.tagma.internal.sim.SimReplica;
import dev.tagma.internal.usig.Usig;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import org.junit.jupiter.api.Test;

/** Streams that go on from one epoch into the next, with the counters that they had. */
class KeptCounterTest {
  private final Script s = new Script(ProtocolKind.MINBFT, 1);
  private final Admin admin = new Admin(s);

  @Test
  void allBeginAStreamAtOnePlaceAndNoBundleOfTheEpochPassesForAnEarlierOne() {
    s.startAllBut().write(2);
    admin.reconfigure(admin.plan());
    s.wires.forget();
    Faulty liar = new Faulty(s, 0);
    s.wires.drop("1>2").drop("2>1");
    Position start = liar.tip;
    Batch a = s.batch("a");
    Certified first = liar.prepare(a);
    liar.offer(a, 1);
    liar.send(first, 1);

    liar.tip = start;
    Batch b = s.batch("b");
    Certified second = liar.prepare(b);
    for (long epoch : List.of(0L, 1L)) {
      liar.send(new Certified(first.bundle().inLaterEpochs(epoch), first.ui()), 2);
      s.settle();
      liar.offer(b, 2);
      liar.send(second, 2);
      s.settle();
    }

    assertThat(s.order()).isEqualTo("a");
    assertThat(s.sim.executed(2)).isEqualTo(start.slot());
    assertThat(s.sim.network().rejections()).hasSize(2);
  }

  @Test
  void aVoteOfTheOldEpochForASlotAfterItsEndDoesNotCountInTheNew() {
    s.startAllBut().write(2);
    s.wires.drop("*>*", PeerMessage.Endorsement.class);
    admin.order(admin.prepare(admin.plan()));
    s.submit("a", 0);
    Certified late = Faulty.streamOf(s, 0, 0).stream()
        .max(Comparator.comparingLong(each -> each.bundle().counter()))
        .orElseThrow();
    s.wires.heal().drop("0>*", Certified.class);
    s.settle();
    new Faulty(s, 2).send(late, 1);
    s.settle();

    assertThat(s.cluster().member(late.bundle().sender()).usigStart())
        .isLessThan(late.bundle().counter());
    assertThat(s.sim.network().rejections())
        .singleElement()
        .asString()
        .endsWith("a bundle's UI is not valid");
  }

  @Test
  void bundlesAfterTheGivenValueOutliveMarksTruncationAndRestarts() {
    s.startAllBut().write(2);
    Decree.Reconfigure decree = admin.prepare(admin.plan());
    for (int round = 0; round < 3; round++) {
      s.write(5 * Script.WINDOW);
      s.sim.replicas().forEach(SimReplica::cutPower);
      s.sim.heal();
    }
    admin.enact(decree);

    s.finish();
  }

  @Test
  void inheritedBundlesAreDroppedWithoutAVoteOrACheckpointOfTheNewEpoch() {
    s.startAllBut().write(2);
    Decree.Reconfigure decree = admin.prepare(admin.plan());
    s.write(3);
    admin.enact(decree);
    s.settle();

    assertThat(s.wires.last("1>*", Progress.class).proven())
        .isEqualTo(s.sim.replicas().stream().map(SimReplica::counterValuesSpent).toList());
  }

  @Test
  void aBundleWhoseUiWasLostIsCertifiedAgainThoughAMarkHasPassedIt() {
    // A power cut loses the UI. The next life logs the mark, and ends before its counter answers.
    AtomicBoolean losing = new AtomicBoolean();
    SimReplica replica = s.sim.replica(1);
    replica.software().wrapHost(host -> new ForwardingHost(host) {
      @Override
      public void logLazily(Encodable record) {
        if (!losing.get()) {
          super.logLazily(record);
        }
      }
    });
    s.start(0, 1).write(Script.INTERVAL - 2);
    Decree.Reconfigure decree = admin.prepare(admin.plan());
    losing.set(true);
    s.write(1);
    s.settle();
    replica.kill();
    losing.set(false);
    replica.start();
    s.write(1);
    admin.enact(decree);

    s.finish();
  }

  @Test
  void aReplicaWhoseLogDoesNotReachBackToItsValueStopsAndDoesNotSkip() {
    s.startAllBut().write(2);
    s.wires.drop("c>2", AdminMessage.AskReady.class);
    Decree.Reconfigure decree = admin.prepare(admin.plan());
    s.write(20 * Script.WINDOW);
    List<String> halts = new ArrayList<>();
    SimReplica unasked = s.sim.replica(2);
    unasked.onHalt(failure -> {
      halts.add(failure.getMessage());
      s.sim.writeOff(unasked);
    });
    admin.enact(decree);
    s.settle();
    assertThat(halts).singleElement().asString().contains("which its log does not hold");

    admin.reconfigure(admin.plan().wipe(2));
    s.sim.replica(1).kill();
    s.finish();
  }

  @Test
  void aLiarCannotRaiseAnotherReplicasValue() {
    Map<ReplicaId, List<Long>> answers =
        Map.of(new ReplicaId(0), List.of(7L, 900L, 5L), new ReplicaId(1), List.of(3L, 5L, 4L));

    assertThat(StartValues.add(admin.plan().change(), s.cluster(), answers).seats())
        .extracting(Change.Seat::usigStart)
        .containsExactly(7L, 5L, 4L);
  }

  @Test
  void aCounterThatIsALittleShortOfItsValueMakesUpForThat() {
    s.startAllBut().write(2);
    s.settle();
    Usig outside = s.sim.keys().usig(new ReplicaId(2), s.sim.replica(2).counterValuesSpent());
    s.sim.replica(2).kill();
    s.sim.replica(2).replaceUsig(outside);
    Decree.Reconfigure decree = admin.prepare(admin.plan());
    long raised = outside.counter() + Script.WINDOW;

    admin.enact(new Decree.Reconfigure(
        StartValues.with(decree.change(), new ReplicaId(2), raised), decree.lastSlot()));
    s.sim.replica(2).enter(s.sim.epochs());
    s.settle();
    s.sim.replica(1).kill();

    s.finish();
    assertThat(outside.counter()).isGreaterThan(raised);
  }

  @Test
  void aSilentReplicasValueThatALiarHasLoweredByMoreThanAWindowIsDisputed() {
    assertThat(disputed(admin.plan(), 900 - Script.WINDOW)).isEmpty();
    assertThat(disputed(admin.plan(), 899 - Script.WINDOW)).containsExactly(new ReplicaId(2));
    assertThat(disputed(admin.plan().renewCounter(2), 0)).isEmpty();
  }

  private List<ReplicaId> disputed(Plan plan, long lie) {
    Map<ReplicaId, List<Long>> answers = Map.of(
        new ReplicaId(0), List.of(lie, lie, lie), new ReplicaId(1), List.of(900L, 900L, 900L));
    return StartValues.disputed(
        StartValues.add(plan.change(), s.cluster(), answers), s.cluster(), answers);
  }

  @Test
  void aStreamMayInheritMoreThanOneLogRecordHolds() {
    AtomicLong inheritedBytes = new AtomicLong();
    // A bundle that is logged again changes nothing, so copies stand in for a long stream.
    s.sim.replica(1).software().wrapInheritance(records -> {
      List<Encodable> copies = new ArrayList<>();
      while (!records.isEmpty() && inheritedBytes.get() <= Limits.RECORD_BYTES) {
        copies.addAll(records);
        records.forEach(record -> inheritedBytes.addAndGet(record.encode().length));
      }
      return copies;
    });
    s.start(0, 1).write(2);
    Decree.Reconfigure decree = admin.prepare(admin.plan());
    s.write(3);
    admin.enact(decree);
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
    replica.software().wrapInheritance(records -> {
      if (armed.getAndSet(false)) {
        // The records are written, and the power fails before their sync.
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
      Decree.Reconfigure decree = admin.prepare(admin.plan());
      s.write(6);
      armed.set(true);
      admin.enact(decree);
      s.write(1);
    }

    assertThat(cuts).hasValue(20);
  }
}
