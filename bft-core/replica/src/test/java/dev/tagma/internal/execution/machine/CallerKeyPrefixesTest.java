package dev.tagma.internal.execution.machine;

import static java.util.Objects.requireNonNull;
import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.epoch.ConfigBuilder;
import dev.tagma.internal.execution.session.ClientRegistry;
import dev.tagma.internal.sim.keys.SimKeys;
import dev.tagma.internal.sim.storage.CrashPoint;
import dev.tagma.internal.sim.storage.MemoryStore;
import dev.tagma.internal.state.LayeredState;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** Tests which key prefixes a service is told for a client, given the cluster's configuration. */
class CallerKeyPrefixesTest {
  private static final ClientId PARTY = SimKeys.WRITERS.get(0);
  private static final ClientId OTHER = SimKeys.WRITERS.get(1);

  private ClusterConfig cluster = TestStateMachine.KEYS.cluster();

  @Test
  void inAClusterWithoutPrefixesEveryClientReachesAllKeys() {
    for (ClientId client : List.of(PARTY, SimKeys.READER, SimKeys.ADMIN)) {
      assertThat(prefixesOf(client)).containsExactly("");
    }
  }

  @Test
  void onceAClientHasPrefixesOnlyAnAdminLosesAllKeysForHavingNone() {
    grant(PARTY, "a/", "shared/");

    assertThat(prefixesOf(PARTY)).containsExactly("a/", "shared/");
    assertThat(prefixesOf(SimKeys.ADMIN)).isEmpty();
    assertThat(prefixesOf(OTHER)).containsExactly("");
    assertThat(prefixesOf(SimKeys.READER)).containsExactly("");
  }

  @Test
  void anAdminReachesWhatItIsGranted() {
    grant(PARTY, "a/");

    grant(SimKeys.ADMIN, "ops/");
    assertThat(prefixesOf(SimKeys.ADMIN)).containsExactly("ops/");
    grant(SimKeys.ADMIN, "");
    assertThat(prefixesOf(SimKeys.ADMIN)).containsExactly("");
  }

  private void grant(ClientId client, String... prefixes) {
    ClusterConfig.Client old = requireNonNull(cluster.clients().get(client));
    ConfigBuilder builder = new ConfigBuilder(cluster);
    builder.putClient(new ClusterConfig.Client(
        client, old.role(), old.keys(), Stream.of(prefixes).map(Bytes::utf8).toList()));
    cluster = builder.build();
  }

  private Stream<String> prefixesOf(ClientId client) {
    return new ClientRegistry(cluster, new LayeredState(new MemoryStore(new CrashPoint())))
        .caller(client).keyPrefixes().stream().map(Bytes::toUtf8);
  }
}
