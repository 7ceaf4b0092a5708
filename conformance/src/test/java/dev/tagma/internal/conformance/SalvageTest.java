package dev.tagma.internal.conformance;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatCode;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.replica.Salvage;
import dev.tagma.internal.script.Script;
import dev.tagma.internal.sim.Fuse;
import dev.tagma.internal.sim.MemoryStore;
import dev.tagma.internal.sim.Oracle;
import dev.tagma.internal.sim.RandomRun;
import dev.tagma.internal.sim.SimKeys;
import dev.tagma.internal.sim.SimReplica;
import dev.tagma.internal.sim.Simulation;
import dev.tagma.internal.stage.CallTimer;
import dev.tagma.internal.state.Store;
import dev.tagma.internal.state.Writes;
import dev.tagma.internal.util.Clock;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Set;
import java.util.function.Predicate;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.EnumSource;

/** The state that is computed from the disks, after a power cut. */
@ParameterizedClass(name = "{0}")
@EnumSource(ProtocolKind.class)
@Tag("long")
class SalvageTest {
  private static final long SEEDS = Long.getLong("tagma.seeds", 100) / 10;

  private final ProtocolKind protocol;

  SalvageTest(ProtocolKind protocol) {
    this.protocol = protocol;
  }

  @Test
  void theDisksOfAllButAnyOneReplicaHoldEveryAcknowledgedWrite() {
    long writes = 0;
    for (long seed = 1; seed <= SEEDS; seed++) {
      Oracle oracle = new Oracle(protocol);
      Simulation sim = new RandomRun(protocol, 1, seed, oracle).runUntilPowerCut();
      for (SimReplica lost : sim.replicas()) {
        assertThatCode(() -> salvage(sim, oracle, machine -> !machine.equals(lost)))
            .as("seed %s without %s", seed, lost.id())
            .doesNotThrowAnyException();
      }
      assertThatThrownBy(() -> salvage(sim, oracle, machine -> machine.id().index() > 1))
          .isInstanceOf(Salvage.TooFew.class);
      writes += oracle.commandsExecuted();
    }
    assertThat(writes).isGreaterThan(20 * SEEDS);
  }

  @Test
  void acrossEpochsAllDisksHoldThemAndFewerEitherDoOrAreRefused() {
    long epochs = 0;
    for (long seed = 1; seed <= SEEDS / 2; seed++) {
      Oracle oracle = new Oracle(protocol);
      Simulation sim =
          new RandomRun(protocol, 1, seed, oracle, RandomRun.Mode.EPOCHS).runUntilPowerCut();
      assertThatCode(() -> salvage(sim, oracle, machine -> true))
          .as("seed %s", seed)
          .doesNotThrowAnyException();
      for (long epoch = 0; epoch <= sim.epochs().number(); epoch++, epochs++) {
        Cluster cluster = sim.epochs().at(epoch);
        ReplicaId lost = sim.scheduler().pick(cluster.replicas());
        Throwable refusal = catchThrowable(() -> salvage(
            sim, oracle, machine -> machine.hasSeat(cluster) && !machine.id().equals(lost)));
        if (refusal != null) {
          assertThat(refusal)
              .as("seed %s, epoch %s without %s", seed, epoch, lost)
              .isInstanceOf(Salvage.TooFew.class);
        }
      }
    }
    assertThat(epochs).isGreaterThan(SEEDS / 2);
  }

  @Test
  void aLaterViewsLogOutranksALongerOneOfAnEarlierView() throws IOException {
    Script s = Script.withInterval(protocol, 100).startAllBut();
    s.write(1);
    s.isolate(0);
    s.submit("a b c", 0);
    s.depose(0, s.allBut(0));
    s.write(1);
    s.sim.replicas().forEach(SimReplica::cutPower);

    salvage(s.sim, s.oracle, machine -> machine.id().index() != 1);
  }

  @Test
  void whatIsDamagedInOneStateIsTakenFromAnother() throws IOException {
    Script s = Script.withInterval(protocol, 4).startAllBut();
    s.write(40);
    s.sim.replicas().forEach(SimReplica::cutPower);
    s.sim.replica(0).damageState();

    salvage(s.sim, s.oracle, machine -> true);
  }

  @Test
  void aStateThatCannotEvenBeOpenedIsLeftOutAndItsLogStillCounts() throws IOException {
    Script s = Script.withInterval(protocol, 4).startAllBut();
    s.write(40);
    s.sim.replicas().forEach(SimReplica::cutPower);
    Writes stray = new Writes();
    stray.put(Bytes.utf8("stray"), Bytes.EMPTY);
    Store headless = new MemoryStore(new Fuse());
    headless.write(List.of(stray));
    List<Salvage.Remains> remains = new ArrayList<>(s.sim.replicas().stream()
        .limit(s.cluster().quorum())
        .map(SimReplica::remains)
        .toList());
    Salvage.Remains first = remains.get(0);
    remains.set(
        0,
        new Salvage.Remains(first.cluster(), first.hasSeat(), headless, first.disk(), first.log()));

    salvage(s.sim, s.oracle, remains);
  }

  @Test
  void copiesOfOneReplicasDiskCountOnce() {
    Script s = new Script(protocol, 1);
    List<Salvage.Remains> copies =
        Collections.nCopies(s.cluster().size(), s.sim.replica(0).remains());

    assertThatThrownBy(() -> salvage(s.sim, s.oracle, copies)).isInstanceOf(Salvage.TooFew.class);
  }

  private static void salvage(Simulation sim, Oracle oracle, Predicate<SimReplica> found)
      throws IOException {
    salvage(
        sim,
        oracle,
        sim.replicas().stream().filter(found).map(SimReplica::remains).toList());
  }

  private static void salvage(Simulation sim, Oracle oracle, List<Salvage.Remains> remains)
      throws IOException {
    Store target = new MemoryStore(new Fuse());
    Clock clock = sim.scheduler().clock(() -> 0);
    Keyring keyring = sim.keys().keyring(Salvage.latest(remains), SimKeys.READER);
    oracle.checkHoldsAll(
        target,
        Salvage.run(
            remains,
            keyring,
            new Salvage.Replay(oracle.salvageService(), Set.of(), CallTimer.NONE, clock),
            target,
            false),
        clock);
  }
}
