package dev.tagma.internal.conformance;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.sim.RandomRun;
import dev.tagma.internal.sim.SeedRunner;
import dev.tagma.internal.sim.check.LinearizabilityOracle;
import dev.tagma.internal.sim.protocol.RareEvent;
import dev.tagma.internal.sim.protocol.RunMode;
import java.util.EnumSet;
import java.util.List;
import java.util.Set;
import java.util.function.Supplier;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/**
 * Tests that run the simulator's first seeds on every protocol, in each of its modes. They also
 * check that those runs reach the rare paths, such as view changes and state transfers.
 * {@code tagma sim} runs more seeds.
 */
class RandomFaultsTest {
  /**
   * How many seeds the long tests run with f=1. The slower modes run a fifth or a tenth as many.
   */
  private static final long SEEDS = Long.getLong("tagma.seeds", 100);

  /**
   * The last seed that is tried for an event that has not occurred yet. The rarest events occur in
   * about 3% of the runs, so chance alone will not make that many runs miss one.
   */
  private static final long LAST_SEED_FOR_RARE_EVENTS = 1_000;

  @ParameterizedTest
  @EnumSource(ProtocolKind.class)
  void randomFaultsAndByzantineReplicasBreakNoProperty(ProtocolKind protocol) {
    SeedRunner results = SeedRunner.run(protocol, 1, 1, 10);

    assertThat(results.failures()).isEmpty();
    assertThat(results.commands()).isGreaterThan(50 * results.runs());
  }

  @ParameterizedTest
  @EnumSource(ProtocolKind.class)
  @Tag("long")
  void moreSeedsReachEveryRarePathAndBreakNoProperty(ProtocolKind protocol) {
    SeedRunner results = SeedRunner.run(protocol, 1, 1, SEEDS);

    assertThat(results.failures()).isEmpty();
    assertThat(results.commands()).isGreaterThan(50 * results.runs());
    assertEveryPossibleEventOccurs(protocol, RunMode.PLAIN, results);
    assertThat(results.coverage().keySet())
        .filteredOn(event -> !isPossible(protocol, event))
        .allMatch(event -> results.coverage().get(event) == 0);
    assertThat(List.of(
            RareEvent.VIEW_CHANGE,
            RareEvent.STATE_TRANSFER,
            RareEvent.RESUMPTION,
            RareEvent.ROLLBACK,
            RareEvent.WITNESSES,
            RareEvent.BYZANTINE_REPLICA))
        .filteredOn(event -> isPossible(protocol, event))
        // PBFT rolls back only a slot that prepared at some replicas, but at too few for the next
        // view to keep it. That happens in less than a fifth of the runs.
        .filteredOn(event -> event != RareEvent.ROLLBACK || protocol.speculates())
        .allMatch(event -> results.coverage().get(event) > results.runs() / 5);
  }

  @ParameterizedTest
  @EnumSource(ProtocolKind.class)
  @Tag("long")
  void twoFaultyReplicasBreakNoPropertyWhenFIsTwo(ProtocolKind protocol) {
    assertThat(SeedRunner.run(protocol, 2, 1, SEEDS / 10).failures()).isEmpty();
  }

  @ParameterizedTest
  @EnumSource(ProtocolKind.class)
  @Tag("long")
  void randomFaultsBreakNoPropertyWhileEpochsChangeEverySetting(ProtocolKind protocol) {
    SeedRunner results = SeedRunner.run(protocol, 1, 1, SEEDS / 5, RunMode.EPOCHS);

    assertThat(results.failures()).isEmpty();
    assertThat(results.commands()).isGreaterThan(50 * results.runs());
    assertThat(results.coverage().get(RareEvent.NEW_EPOCH)).isGreaterThan(results.runs() * 3 / 4);
    assertThat(List.of(
            RareEvent.NEW_PROTOCOL,
            RareEvent.NEW_KEYS,
            RareEvent.NEW_MACHINE,
            RareEvent.REVOKED_CLIENT,
            RareEvent.REFUSED_CHANGE,
            RareEvent.STATE_FROM_A_RETIRING_REPLICA,
            RareEvent.COMPETING_PROPOSALS,
            RareEvent.LAPSED_BY_EPOCH))
        .allMatch(event -> results.coverage().get(event) > results.runs() / 10);
    assertEveryPossibleEventOccurs(protocol, RunMode.EPOCHS, results);
  }

  @ParameterizedTest
  @EnumSource(ProtocolKind.class)
  @Tag("long")
  void moreThanFFaultsOverTimeBreakNoPropertyWhileReplicasAreRecovered(ProtocolKind protocol) {
    SeedRunner results = SeedRunner.run(protocol, 1, 1, SEEDS / 10, RunMode.RECOVERIES);

    assertThat(results.failures()).isEmpty();
    assertThat(List.of(RareEvent.RECOVERY, RareEvent.MORE_THAN_F_FAULTS))
        .allMatch(event -> results.coverage().get(event) > results.runs() / 5);
    assertEveryPossibleEventOccurs(protocol, RunMode.RECOVERIES, results);
  }

  /**
   * A seed's last digit chooses the sustained fault, so any ten consecutive seeds cover every kind.
   */
  @ParameterizedTest
  @EnumSource(ProtocolKind.class)
  @Tag("long")
  void noFaultThatGoesOnForMinutesFailsACorrectClientsCall(ProtocolKind protocol) {
    SeedRunner results = SeedRunner.run(protocol, 1, 1, SEEDS / 5, RunMode.SUSTAINED);

    assertThat(results.failures()).isEmpty();
    assertThat(results.commands()).isGreaterThan(50 * results.runs());
    assertThat(results.coverage().values()).isNotEmpty().allMatch(runs -> runs > 0);
  }

  @Test
  void aSeedWithEpochsReplaysExactly() {
    Supplier<RandomRun.Report> run = () -> new RandomRun(
            ProtocolKind.MINBFT,
            1,
            7,
            new LinearizabilityOracle(ProtocolKind.MINBFT),
            RunMode.EPOCHS)
        .run();

    assertThat(run.get()).isEqualTo(run.get());
  }

  @ParameterizedTest
  @EnumSource(ProtocolKind.class)
  void aSeedReplaysExactly(ProtocolKind protocol) {
    RandomRun.Report first = run(protocol, 7);

    assertThat(run(protocol, 7)).isEqualTo(first);
    assertThat(run(protocol, 8).fingerprint()).isNotEqualTo(first.fingerprint());
  }

  /**
   * Asserts that every event that the protocol and the mode can have occurs in some run. Where the
   * first seeds have missed an event, it runs further seeds until that event occurs. So the test
   * does not depend on what any one seed does, which changes with the code.
   *
   * <p>{@link RareEvent#LOST_COUNTER} is left out, because hundreds of seeds do not reach it.
   * MinBFT's {@code StreamAcrossEpochsTest} has a script for it.
   */
  private static void assertEveryPossibleEventOccurs(
      ProtocolKind protocol, RunMode mode, SeedRunner firstSeeds) {
    Set<RareEvent> missing = EnumSet.allOf(RareEvent.class);
    missing.remove(RareEvent.LOST_COUNTER);
    missing.removeIf(event -> !event.canOccurIn(mode)
        || !isPossible(protocol, event)
        || firstSeeds.coverage().get(event) > 0);
    for (long seed = firstSeeds.runs() + 1;
        seed <= LAST_SEED_FOR_RARE_EVENTS && !missing.isEmpty();
        seed += 2) {
      SeedRunner more = SeedRunner.run(protocol, 1, seed, seed + 1, mode);
      assertThat(more.failures()).isEmpty();
      missing.removeIf(event -> more.coverage().get(event) > 0);
    }
    assertThat(missing).as("the events that no run has reached").isEmpty();
  }

  /**
   * Returns whether a protocol can have an event at all. For example, only a protocol with a
   * trusted counter has streams to resume.
   */
  private static boolean isPossible(ProtocolKind protocol, RareEvent event) {

    return switch (event) {
      case RESUMPTION -> protocol.needsUsig();
      case MISBEHAVIOUR -> protocol.speculates() && !protocol.needsUsig();
      case WITNESSES -> !protocol.needsUsig();
      // Under the other protocols, only a rare run rolls back a slot that holds an approval.
      case ROLLED_BACK_APPROVAL -> protocol.speculates();
      case ROLLBACK -> protocol.mayRollBack();
      default -> true;
    };
  }

  private static RandomRun.Report run(ProtocolKind protocol, long seed) {
    return new RandomRun(protocol, 1, seed, new LinearizabilityOracle(protocol)).run();
  }
}
