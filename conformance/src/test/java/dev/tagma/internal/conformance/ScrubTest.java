package dev.tagma.internal.conformance;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.replica.PeerMessage;
import dev.tagma.internal.script.Script;
import dev.tagma.internal.sim.SimReplica;
import dev.tagma.internal.sim.StateCare;
import dev.tagma.internal.state.Audit;
import dev.tagma.internal.state.Keyspace;
import dev.tagma.internal.state.StateDamage;
import dev.tagma.internal.state.Store;
import dev.tagma.internal.state.Writes;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.OptionalInt;
import java.util.Set;
import java.util.stream.Collectors;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.EnumSource;

/** Replica 1's store is written behind its back, in a cluster that rests at a checkpoint. */
@ParameterizedClass(name = "{0}")
@EnumSource(ProtocolKind.class)
class ScrubTest {
  private static final long HOUR_MILLIS = 3_600_000;
  private static final int VALUES = 24;

  private final Script script;
  private final SimReplica victim;
  private final StateCare care;
  private final List<Audit.Report> reports = new ArrayList<>();

  ScrubTest(ProtocolKind protocol) {
    script = Script.withInterval(protocol, 1).startAllBut();
    victim = script.sim.replica(1);
    care = victim.care();
    for (int i = 0; i < VALUES; i++) {
      script.complete(script.oracle.write(script.client, false, 1_000));
    }
    script.sim.awaitAgreement();
  }

  @Test
  void aScrubFindsSilentChangesAndOnlyThoseAreFetched() {
    scrub(1 << 20, 2_000);
    script.sim.await("a pass has ended", () -> care.lastPass() > 0);
    assertThat(care.found()).isEmpty();
    long first = care.lastPass();

    int wrong = victim.tamperWithState();
    script.sim.await("another pass has ended", () -> care.lastPass() > first);

    assertThat(care.found())
        .singleElement()
        .extracting(StateDamage::wrongEntries)
        .isEqualTo(OptionalInt.of(wrong));
    assertThat(entriesAskedFor()).hasSize(2);
    assertThat(care.fetchedBytes()).isBetween(1L, audit().bytes() / 2);
    script.finish();
  }

  @Test
  void aScrubKeepsToItsRateAndAnAuditDoesNotWaitForIt() {
    scrub(1_000, HOUR_MILLIS);
    script.sim.scheduler().runFor(8_000);
    assertThat(care.scannedBytes()).isBetween(4_000L, 9_000L);
    assertThat(care.lastPass()).isZero();

    assertThat(script.millisOf(this::audit)).isLessThan(100);
  }

  @Test
  void aPassIsNotRepeatedAfterARestartUnlessItsTimeIsInTheFuture() {
    scrub(1 << 20, HOUR_MILLIS);
    script.sim.await("a pass has ended", () -> care.lastPass() > 0);
    long scanned = care.scannedBytes();
    scrub(1 << 20, HOUR_MILLIS);
    script.settle();
    assertThat(care.scannedBytes()).isEqualTo(scanned);

    care.record(script.now() + HOUR_MILLIS);
    scrub(1 << 20, HOUR_MILLIS);
    script.settle();
    assertThat(care.scannedBytes()).isEqualTo(2 * scanned);
  }

  @Test
  void anAuditFailsOnDamageAndPassesOnceThatHasBeenFetched() {
    Audit.Report before = audit();
    script.wires.drop("*>1", PeerMessage.StatePart.class);
    victim.tamperWithState();

    victim.audit(reports::add);
    script.sim.await("it has found the damage", () -> victim.repairs() == 1);
    victim.audit(reports::add);
    script.settle();
    assertThat(reports).isEmpty();

    script.wires.heal();
    script.sim.await("the audit has ended", () -> !reports.isEmpty());
    assertThat(reports).containsExactly(before);
    assertThat(before.slot()).isEqualTo(script.status(0).stored().slot());
  }

  @Test
  void afterDamageToTheTreeWhatIsRightIsTakenFromTheDamagedCopy() {
    Audit.Report before = audit();
    overwrite(Keyspace.TREE.key("planted"));
    victim.tamperWithState();

    victim.audit(reports::add);
    script.sim.await("it has found the damage", () -> victim.repairs() == 1);

    assertThat(care.found().get(0).keys()).isEmpty();
    assertThat(audit()).isEqualTo(before);
    assertThat(entriesAskedFor()).hasSize(2);
    script.finish();
  }

  @Test
  void theDamagedCopyStillServesOnceTheTargetHasMoved() {
    for (int i = 0; i < 5; i++) {
      script.complete(script.oracle.write(script.client, false, 600_000));
    }
    script.sim.awaitAgreement();
    overwrite(Keyspace.TREE.key("planted"));
    overwrite(smallestOfTheService());
    script.wires.drop("*>1", PeerMessage.StatePart.class);
    victim.audit(reports::add);
    script.sim.await("it has found the damage", () -> victim.repairs() == 1);

    script.write(2 * Script.WINDOW);
    script.sim.await(
        "it has turned to a newer checkpoint",
        () -> script.wires.sent("1>*", PeerMessage.WantState.class).stream()
                .map(PeerMessage.WantState::root)
                .distinct()
                .count()
            > 1);
    script.finish();

    assertThat(care.fetchedBytes()).isBetween(1L, audit().bytes() / 2);
  }

  @Test
  void aSessionThatCannotBeReadIsRepairedWhileTheLoadGoesOn() {
    Bytes sessions = Keyspace.PLATFORM.key("session/");
    victim.kill();
    try (Store.Reader reader = victim.remains().store().reader()) {
      overwrite(reader.scan(sessions, sessions).next().getKey());
    }

    script.start(1).write(Script.WINDOW);

    script.finish();
    assertThat(care.found()).singleElement().asString().contains("a session is malformed");
  }

  @Test
  void aPlantedEntryInTheFirstCheckpointIsDroppedThoughNobodyCanServeThat() {
    Script fresh = new Script(script.cluster().protocol(), 1).startAllBut();
    SimReplica replica = fresh.sim.replica(1);
    replica.tamperWithState();

    replica.audit(reports::add);
    fresh.sim.await("it has found the damage", () -> replica.repairs() == 1);
    replica.audit(reports::add);

    fresh.finish();
    assertThat(reports).singleElement().extracting(Audit.Report::entries).isEqualTo(1L);
  }

  private void scrub(long bytesPerSecond, long intervalMillis) {
    care.scrub(bytesPerSecond, intervalMillis);
    victim.kill();
    victim.start();
  }

  private Audit.Report audit() {
    List<Audit.Report> own = new ArrayList<>();
    victim.audit(own::add);
    script.sim.await("the audit has ended", () -> !own.isEmpty());
    return own.get(0);
  }

  /** Tampering alters one entry and deletes one. The one that it plants needs no peer. */
  private Set<Bytes> entriesAskedFor() {
    return script.wires.sent("1>*", PeerMessage.WantState.class).stream()
        .flatMap(want -> want.keys().stream())
        .filter(key -> !Keyspace.TREE.holds(key))
        .collect(Collectors.toSet());
  }

  private void overwrite(Bytes key) {
    Writes writes = new Writes();
    writes.put(key, Bytes.utf8("garbage"));
    victim.remains().store().write(List.of(writes));
  }

  private Bytes smallestOfTheService() {
    Bytes service = Keyspace.SERVICE.key("");
    try (Store.Reader reader = victim.remains().store().reader()) {
      List<Map.Entry<Bytes, Bytes>> entries = new ArrayList<>();
      reader.scan(service, service).forEachRemaining(entries::add);
      return Collections.min(
              entries, Comparator.comparingInt(entry -> entry.getValue().size()))
          .getKey();
    }
  }
}
