package dev.tagma.internal.conformance;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.replica.peer.PeerMessage;
import dev.tagma.internal.sim.cluster.SimReplica;
import dev.tagma.internal.sim.cluster.SimStateRepair;
import dev.tagma.internal.sim.script.ScriptedCluster;
import dev.tagma.internal.state.StateVerifier;
import dev.tagma.internal.store.Keyspace;
import dev.tagma.internal.store.OrderedStore;
import dev.tagma.internal.store.StateDamageException;
import dev.tagma.internal.store.Writes;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.OptionalInt;
import java.util.Set;
import java.util.stream.Collectors;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.EnumSource;

/**
 * Tests of how a scrub finds damage in a replica's stored state, and how the replica repairs it.
 * The tests write to replica 1's store behind its back. Every slot is a checkpoint, so the idle
 * cluster's whole state is in its stores.
 */
@ParameterizedClass(name = "{0}")
@EnumSource(ProtocolKind.class)
class ScrubTest {
  private static final long HOUR_MILLIS = 3_600_000;
  private static final int VALUES = 24;

  private final ScriptedCluster script;
  private final SimReplica victim;
  private final SimStateRepair stateRepair;
  private final List<StateVerifier.Report> reports = new ArrayList<>();

  ScrubTest(ProtocolKind protocol) {
    script = ScriptedCluster.withInterval(protocol, 1).startAllBut();
    victim = script.sim.replica(1);
    stateRepair = victim.stateRepair();
    for (int i = 0; i < VALUES; i++) {
      script.complete(script.oracle.write(script.client, false, 1_000));
    }
    script.sim.awaitAgreement();
  }

  @Test
  void aBackgroundScrubFindsSilentChangesAndOnlyThoseAreFetched() {
    restartWithBackgroundScrub(1 << 20, 2_000);
    script.sim.await("a scrub has ended", () -> stateRepair.lastPass() > 0);
    assertThat(stateRepair.found()).isEmpty();
    long first = stateRepair.lastPass();

    int wrong = victim.tamperWithState();
    script.sim.await("another scrub has ended", () -> stateRepair.lastPass() > first);

    assertThat(stateRepair.found())
        .singleElement()
        .extracting(StateDamageException::wrongEntries)
        .isEqualTo(OptionalInt.of(wrong));
    assertThat(entriesAskedFor()).hasSize(2);
    assertThat(stateRepair.fetchedBytes()).isBetween(1L, scrubNow().bytes() / 2);
    script.finish();
  }

  @Test
  void aBackgroundScrubKeepsToItsRateAndARequestedScrubDoesNotWaitForIt() {
    restartWithBackgroundScrub(1_000, HOUR_MILLIS);
    script.sim.scheduler().runFor(8_000);
    assertThat(stateRepair.scannedBytes()).isBetween(4_000L, 9_000L);
    assertThat(stateRepair.lastPass()).isZero();

    assertThat(script.millisOf(this::scrubNow)).isLessThan(100);
  }

  @Test
  void aScrubIsNotRepeatedAfterARestartUnlessItsRecordedTimeIsInTheFuture() {
    restartWithBackgroundScrub(1 << 20, HOUR_MILLIS);
    script.sim.await("a scrub has ended", () -> stateRepair.lastPass() > 0);
    long scanned = stateRepair.scannedBytes();
    restartWithBackgroundScrub(1 << 20, HOUR_MILLIS);
    script.runBriefly();
    assertThat(stateRepair.scannedBytes()).isEqualTo(scanned);

    stateRepair.record(script.now() + HOUR_MILLIS);
    restartWithBackgroundScrub(1 << 20, HOUR_MILLIS);
    script.runBriefly();
    assertThat(stateRepair.scannedBytes()).isEqualTo(2 * scanned);
  }

  /**
   * The first scrub finds the damage, and so gives no report. A second scrub is requested while the
   * network drops the peers' state. It must wait for the repair, and then report the same as before
   * the damage.
   */
  @Test
  void aRequestedScrubReportsOnlyOnceTheDamageHasBeenRepaired() {
    StateVerifier.Report before = scrubNow();
    script.network.drop("*>1", PeerMessage.StatePart.class);
    victim.tamperWithState();

    victim.scrub(reports::add);
    script.sim.await("replica 1 has found the damage", () -> victim.repairs() == 1);
    victim.scrub(reports::add);
    script.runBriefly();
    assertThat(reports).isEmpty();

    script.network.heal();
    script.sim.await("the scrub has ended", () -> !reports.isEmpty());
    assertThat(reports).containsExactly(before);
    assertThat(before.slot()).isEqualTo(script.status(0).stored().slot());
  }

  /**
   * A node is planted in the Merkle tree, so the scrub cannot name the wrong keys, and the replica
   * sets its whole store aside as the damaged copy. It must take every right entry from that copy,
   * and ask its peers for only the altered entry and the deleted entry.
   */
  @Test
  void afterDamageToTheTreeWhatIsRightIsTakenFromTheDamagedCopy() {
    StateVerifier.Report before = scrubNow();
    overwrite(Keyspace.TREE.key("planted"));
    victim.tamperWithState();

    victim.scrub(reports::add);
    script.sim.await("replica 1 has found the damage", () -> victim.repairs() == 1);

    assertThat(stateRepair.found().get(0).keys()).isEmpty();
    assertThat(scrubNow()).isEqualTo(before);
    assertThat(entriesAskedFor()).hasSize(2);
    script.finish();
  }

  /**
   * The state holds five large values. The Merkle tree and one small entry are damaged, and the
   * peers' state is dropped until the cluster has moved on to newer checkpoints. The replica must
   * still take the large values from its damaged copy, and so fetch less than half of the state.
   */
  @Test
  @Tag("long")
  void theDamagedCopyIsStillUsedOnceTheTransferHasTurnedToANewerCheckpoint() {
    for (int i = 0; i < 5; i++) {
      script.complete(script.oracle.write(script.client, false, 600_000));
    }
    script.sim.awaitAgreement();
    overwrite(Keyspace.TREE.key("planted"));
    overwrite(keyOfSmallestServiceValue());
    script.network.drop("*>1", PeerMessage.StatePart.class);
    victim.scrub(reports::add);
    script.sim.await("replica 1 has found the damage", () -> victim.repairs() == 1);

    script.write(2 * ScriptedCluster.WINDOW);
    script.sim.await(
        "replica 1 has turned to a newer checkpoint",
        () -> script.network.sent("1>*", PeerMessage.WantState.class).stream()
                .map(PeerMessage.WantState::root)
                .distinct()
                .count()
            > 1);
    script.finish();

    assertThat(stateRepair.fetchedBytes()).isBetween(1L, scrubNow().bytes() / 2);
  }

  @Test
  void aSessionThatCannotBeReadIsRepairedWhileTheLoadGoesOn() {
    Bytes sessions = Keyspace.SYSTEM.key("session/");
    victim.kill();
    try (OrderedStore.Reader reader = victim.storedData().store().reader()) {
      overwrite(reader.scan(sessions, sessions).next().getKey());
    }

    script.start(1).write(ScriptedCluster.WINDOW);

    script.finish();
    assertThat(stateRepair.found()).singleElement().asString().contains("a session is malformed");
  }

  /**
   * The cluster has executed nothing, so there is no stable checkpoint to fetch. The replica must
   * delete the planted entry by itself, which leaves only the entry of the configuration.
   */
  @Test
  void anEntryPlantedInANewClustersStateIsDroppedThoughNoPeerCanServeThatState() {
    ScriptedCluster fresh = new ScriptedCluster(script.cluster().protocol(), 1).startAllBut();
    SimReplica replica = fresh.sim.replica(1);
    replica.tamperWithState();

    replica.scrub(reports::add);
    fresh.sim.await("replica 1 has found the damage", () -> replica.repairs() == 1);
    replica.scrub(reports::add);

    fresh.finish();
    assertThat(reports)
        .singleElement()
        .extracting(StateVerifier.Report::entries)
        .isEqualTo(1L);
  }

  private void restartWithBackgroundScrub(long bytesPerSecond, long intervalMillis) {
    stateRepair.scrubInBackground(bytesPerSecond, intervalMillis);
    victim.kill();
    victim.start();
  }

  /** Requests a scrub of replica 1's state, and waits for its report. */
  private StateVerifier.Report scrubNow() {
    List<StateVerifier.Report> own = new ArrayList<>();
    victim.scrub(own::add);
    script.sim.await("the scrub has ended", () -> !own.isEmpty());
    return own.get(0);
  }

  /**
   * Returns the keys, other than nodes of the Merkle tree, that replica 1 has asked its peers for.
   * Tampering alters one entry, deletes one and plants one. The planted entry is simply deleted, so
   * two keys are asked for.
   */
  private Set<Bytes> entriesAskedFor() {
    return script.network.sent("1>*", PeerMessage.WantState.class).stream()
        .flatMap(want -> want.keys().stream())
        .filter(key -> !Keyspace.TREE.contains(key))
        .collect(Collectors.toSet());
  }

  private void overwrite(Bytes key) {
    Writes writes = new Writes();
    writes.put(key, Bytes.utf8("garbage"));
    victim.storedData().store().write(List.of(writes));
    victim.recovery().markSuspect();
  }

  private Bytes keyOfSmallestServiceValue() {
    Bytes service = Keyspace.SERVICE.key("");
    try (OrderedStore.Reader reader = victim.storedData().store().reader()) {
      List<Map.Entry<Bytes, Bytes>> entries = new ArrayList<>();
      reader.scan(service, service).forEachRemaining(entries::add);
      return Collections.min(
              entries, Comparator.comparingInt(entry -> entry.getValue().size()))
          .getKey();
    }
  }
}
