package dev.tagma.internal.cli.bench;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.bench.BenchResult;
import dev.tagma.internal.bench.NullWorkload;
import dev.tagma.internal.cli.launcher.TemporaryCluster;
import dev.tagma.internal.cli.status.ClusterStatus;
import dev.tagma.internal.client.ClientFolder;
import dev.tagma.internal.client.ReplicaPoller;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.log.Durability;
import dev.tagma.internal.server.setup.ClusterPlan;
import dev.tagma.internal.usig.UsigKeys;
import java.nio.file.Path;
import java.time.Duration;
import java.util.OptionalDouble;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

class BenchClusterIT {
  private static final Duration BRIEFLY = Duration.ofMillis(200);

  /** Tells the launcher where the distribution is, as {@code bin/tagma} does. */
  @BeforeEach
  void setHome() {
    System.setProperty("tagma.home", Path.of("target/tagma").toAbsolutePath().toString());
  }

  @AfterEach
  void clearHome() {
    System.clearProperty("tagma.home");
  }

  @Test
  void aViewChangeCountsOnlyInTheRunInWhichItHappens() throws Exception {
    ClusterPlan plan = ClusterPlan.local(
        ProtocolKind.MINBFT,
        1,
        "null",
        new UsigKeys(UsigBackend.NONSECURE, UsigForm.HMAC),
        Durability.OS);
    TemporaryCluster.run(plan, 1, cluster -> {
      try (BenchCluster bench = new BenchCluster("minbft", cluster, NullWorkload.EMPTY);
          ReplicaPoller poller = new ReplicaPoller(ClientFolder.read(cluster.clientFolder()))) {
        BenchResult first = bench.measure(OptionalDouble.empty(), load -> {
          cluster.kill(0);
          return load.closedLoop(1, BRIEFLY);
        });
        BenchResult second =
            bench.measure(OptionalDouble.empty(), load -> load.closedLoop(1, BRIEFLY));

        assertThat(first.viewChanges()).isPositive();
        assertThat(first.viewChanges() + second.viewChanges())
            .isLessThanOrEqualTo(ClusterStatus.of(poller).highestView());
      }
    });
  }
}
