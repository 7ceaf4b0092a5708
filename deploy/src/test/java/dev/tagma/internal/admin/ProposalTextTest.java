package dev.tagma.internal.admin;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.Caller;
import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.cluster.CheckpointInterval;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.PublicKeys;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.ServiceSpec;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.cluster.UsigPin;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.epoch.ConfigBuilder;
import dev.tagma.internal.epoch.ConfigChange;
import dev.tagma.internal.epoch.Proposal;
import dev.tagma.internal.epoch.ProposedAction;
import dev.tagma.internal.sim.keys.SimKeys;
import java.util.List;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.function.Consumer;
import org.junit.jupiter.api.Test;

/** Tests that the words for a proposal show what a faulty proposer would like to hide. */
class ProposalTextTest {
  private static final ReplicaId R2 = new ReplicaId(2);

  private final SimKeys keys =
      new SimKeys(ProtocolKind.MINBFT, 1, 0, CheckpointInterval.DEFAULT, UsigForm.SIGNATURE);
  private final ClusterConfig cluster = keys.cluster();

  @Test
  void everyKindOfDifferenceHasItsOwnPhrase() {
    Digest jar = Digest.of(new byte[1]);
    ClusterConfig.Client reader = cluster.clients().get(SimKeys.READER);
    List<String> effects = ProposalText.effects(
        propose(builder -> {
          builder.setService(new ServiceSpec("L\u0435dger", Optional.of(jar)));
          builder.setMember(R2, new Address("elsewhere", 7), keys.newKeys());
          builder.setUsigPin(
              R2, keys.newCounters(UsigForm.SIGNATURE, List.of(R2), 0).get(R2));
          builder.removeClient(SimKeys.FAULTY_CLIENT);
          builder.putClient(new ClusterConfig.Client(
              reader.id(), Caller.Role.ADMIN, reader.keys(), List.of(Bytes.EMPTY)));
        }),
        cluster);

    assertThat(String.join("\n", effects))
        .contains(
            "the approvals that are needed from 1 of 1 admin (admin) to 2 of 2 admins (admin, reader)",
            "the service from \"simulated\" to \"L\\u0435dger\"",
            "jar from none to " + jar,
            "moves replica 2 from sim:3 to elsewhere:7",
            "gives replica 2 the signing-key",
            "replaces the nonsecure counter of replica 2",
            "revokes client 'rogue'",
            "client 'reader' from the role read-only and no key prefixes to the role admin and the key prefixes \"\" (all keys)",
            "reach all keys without a prefix from (a, admin, b, reader, rogue) to (a, b)")
        .doesNotContain("WOULD STOP");
  }

  /**
   * The replica could recover again before the last approval, which would then bring these back.
   */
  @Test
  void keysThatAProposalSetsAreShownEvenWhileTheReplicaHasThem() {
    PublicKeys stolen = keys.newKeys();
    Consumer<ConfigBuilder> setKeys =
        builder -> builder.setMember(R2, cluster.member(R2).address(), stolen);
    ConfigBuilder recovery = new ConfigBuilder(cluster);
    setKeys.accept(recovery);

    assertThat(ProposalText.effects(propose(setKeys), recovery.build()))
        .singleElement()
        .asString()
        .startsWith("gives replica 2 the signing-key");
  }

  @Test
  void aConfigurationThatNoReplicaCouldStartWithIsNamedAsSuch() {
    Proposal sameAddress = propose(builder -> builder.setMember(
        R2, cluster.members().get(0).address(), cluster.member(R2).keys()));
    Proposal badPin = propose(builder ->
        builder.setUsigPin(R2, new UsigPin(UsigBackend.NONSECURE, Bytes.utf8("short"), 0)));

    for (Proposal proposal : List.of(sameAddress, badPin)) {
      assertThat(ProposalText.effects(proposal, cluster))
          .anyMatch(effect -> effect.startsWith("WOULD STOP"));
    }
  }

  private Proposal propose(Consumer<ConfigBuilder> edit) {
    ConfigBuilder builder = new ConfigBuilder(cluster);
    edit.accept(builder);
    ConfigChange change = ConfigChange.between(cluster, builder.build());
    return Proposal.create(
        cluster,
        1,
        0,
        SimKeys.ADMIN,
        ProposedAction.Change.of(cluster, change, List.of(), false, OptionalLong.empty()));
  }
}
