package dev.tagma.internal.conformance;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.sim.Campaign;
import dev.tagma.internal.sim.Oracle;
import dev.tagma.internal.sim.RandomRun;
import java.util.List;
import java.util.function.Supplier;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** The first seeds of the simulator. {@code tagma sim} runs more. */
class RandomFaultsTest {
  private static final long SEEDS = Long.getLong("tagma.seeds", 100);

  @ParameterizedTest
  @EnumSource(ProtocolKind.class)
  void faultsAndLiesBreakNoProperty(ProtocolKind protocol) {
    Campaign campaign = Campaign.run(protocol, 1, 1, 20);

    assertThat(campaign.failures()).isEmpty();
    assertThat(campaign.commands()).isGreaterThan(50 * campaign.runs());
  }

  @ParameterizedTest
  @EnumSource(ProtocolKind.class)
  @Tag("long")
  void norDoMoreOfThemWhichReachTheRarePaths(ProtocolKind protocol) {
    Campaign campaign = Campaign.run(protocol, 1, 1, SEEDS);

    assertThat(campaign.failures()).isEmpty();
    assertThat(campaign.commands()).isGreaterThan(50 * campaign.runs());
    assertThat(campaign.coverage().keySet())
        .allMatch(event -> campaign.coverage().get(event) > 0 == isPossible(protocol, event));
    assertThat(List.of(
            RandomRun.Event.VIEW_CHANGE,
            RandomRun.Event.STATE_TRANSFER,
            RandomRun.Event.RESUMPTION,
            RandomRun.Event.ROLLBACK,
            RandomRun.Event.WITNESSES,
            RandomRun.Event.BYZANTINE_REPLICA))
        .filteredOn(event -> isPossible(protocol, event))
        // PBFT rolls back only a slot that had prepared, and then at too few replicas to be kept.
        .filteredOn(event -> event != RandomRun.Event.ROLLBACK || protocol.speculates())
        .allMatch(event -> campaign.coverage().get(event) > campaign.runs() / 5);
  }

  @ParameterizedTest
  @EnumSource(ProtocolKind.class)
  @Tag("long")
  void norDoTwoFaultyReplicas(ProtocolKind protocol) {
    assertThat(Campaign.run(protocol, 2, 1, SEEDS / 10).failures()).isEmpty();
  }

  @ParameterizedTest
  @EnumSource(ProtocolKind.class)
  @Tag("long")
  void norDoTheyWhileEpochsChangeEverySetting(ProtocolKind protocol) {
    Campaign campaign = Campaign.run(protocol, 1, 1, SEEDS / 5, RandomRun.Mode.EPOCHS);

    assertThat(campaign.failures()).isEmpty();
    assertThat(campaign.commands()).isGreaterThan(50 * campaign.runs());
    assertThat(campaign.coverage().get(RandomRun.Event.NEW_EPOCH))
        .isGreaterThan(campaign.runs() * 3 / 4);
    assertThat(List.of(
            RandomRun.Event.NEW_PROTOCOL,
            RandomRun.Event.NEW_KEYS,
            RandomRun.Event.NEW_MACHINE,
            RandomRun.Event.REVOKED_CLIENT,
            RandomRun.Event.REFUSED_DECREE,
            RandomRun.Event.STATE_FROM_A_RETIREE))
        .allMatch(event -> campaign.coverage().get(event) > campaign.runs() / 10);
  }

  @ParameterizedTest
  @EnumSource(ProtocolKind.class)
  @Tag("long")
  void norDoMoreThanFWhileReplicasAreRecovered(ProtocolKind protocol) {
    Campaign campaign = Campaign.run(protocol, 1, 1, SEEDS / 10, RandomRun.Mode.RECOVERIES);

    assertThat(campaign.failures()).isEmpty();
    assertThat(List.of(RandomRun.Event.RECOVERY, RandomRun.Event.MORE_THAN_F_FAULTS))
        .allMatch(event -> campaign.coverage().get(event) > campaign.runs() / 5);
  }

  /** Ten seeds in a row have one fault of each kind. */
  @ParameterizedTest
  @EnumSource(ProtocolKind.class)
  @Tag("long")
  void noFaultThatGoesOnForMinutesFailsACorrectClientsCall(ProtocolKind protocol) {
    Campaign campaign = Campaign.run(protocol, 1, 1, SEEDS / 5, RandomRun.Mode.SUSTAINED);

    assertThat(campaign.failures()).isEmpty();
    assertThat(campaign.commands()).isGreaterThan(50 * campaign.runs());
    assertThat(campaign.coverage().values()).isNotEmpty().allMatch(runs -> runs > 0);
  }

  @Test
  void aSeedWithEpochsReplaysExactly() {
    Supplier<RandomRun.Report> run = () -> new RandomRun(
            ProtocolKind.MINBFT, 1, 7, new Oracle(ProtocolKind.MINBFT), RandomRun.Mode.EPOCHS)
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

  private static boolean isPossible(ProtocolKind protocol, RandomRun.Event event) {

    return switch (event) {
      case RESUMPTION -> protocol.needsUsig();
      case MISBEHAVIOUR -> protocol.speculates() && !protocol.needsUsig();
      case WITNESSES -> !protocol.needsUsig();
      case ROLLBACK -> protocol.mayRollBack();
      default -> true;
    };
  }

  private static RandomRun.Report run(ProtocolKind protocol, long seed) {
    return new RandomRun(protocol, 1, seed, new Oracle(protocol)).run();
  }
}
