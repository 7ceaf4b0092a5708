package dev.tagma.internal.system.admin;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.client.TagmaClient;
import dev.tagma.internal.cluster.CallBudget;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ClusterFile;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.folder.Folders;
import dev.tagma.internal.system.fixture.AdderJar;
import dev.tagma.internal.system.fixture.Shell;
import dev.tagma.internal.system.fixture.ShellTestBase;
import java.io.IOException;
import java.nio.file.Files;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Tests each kind of configuration change on a cluster of real processes that holds data. */
@Tag("long")
class ConfigChangeIT extends ShellTestBase {
  private long writeCount;

  /**
   * Creates and starts the cluster {@code c} with these options of {@code tagma init}, and makes a
   * first write.
   */
  private void startCluster(String... options) {
    shell.init("c", options);
    shell.tagma("up", "c").ok();
    assertWriteSucceeds();
  }

  /** Increments a key, and asserts that the result counts every earlier write exactly once. */
  private void assertWriteSucceeds() {
    assertThat(increment("c/client")).isEqualTo(++writeCount);
  }

  @Test
  void fGrowsAndShrinksAndTheReplicasThatAreLeftOutRetire() throws Exception {
    startCluster();

    shell.admin("reconfigure", "--f", "2").ok();
    shell.tagma("up", "c").ok();
    shell.kill(0);
    shell.kill(1);
    assertWriteSucceeds();
    shell.tagma("up", "c").ok();

    shell.admin("reconfigure", "--f", "1", "--protocol", "minzyzzyva").ok();
    assertWriteSucceeds();
    Shell.await(() -> !shell.isRunning(3) && !shell.isRunning(4));
    assertThat(replicaOutput(4)).contains("has retired");
    assertThat(shell.tagma("up", "c").ok().lines()).hasSize(3);

    shell.admin("reconfigure", "--protocol", "zyzzyva5", "--witnesses", "2").ok();
    shell.tagma("up", "c").ok();
    assertWriteSucceeds();
    assertThat(status())
        .extracting(replica -> replica.get("witness").asBoolean())
        .containsExactly(false, false, false, false, true, true);

    shell.admin("reconfigure", "--protocol", "pbft", "--witnesses", "1").ok();
    assertWriteSucceeds();

    shell.admin("reconfigure", "--protocol", "minbft", "--usig", "daemon").ok();
    shell.kill(0);
    assertWriteSucceeds();
  }

  @Test
  void aReplicaThatWasDownForSeveralEpochsRejoinsWithItsCounterAndNewKeys() throws Exception {
    startCluster("--usig", "daemon");
    String oldKey = Files.readString(folder.resolve("c/replica-2/keys/signing.key"));
    shell.kill(2);

    assertThat(shell.admin("rotate-keys").err()).contains("replica 2 did not answer");
    assertWriteSucceeds();
    shell.admin("add-client", "second").ok();
    shell.tagma("up", "c").ok();
    shell.kill(0);

    assertWriteSucceeds();
    assertThat(folder.resolve("c/replica-2/keys/signing.key")).content().isNotEqualTo(oldKey);
  }

  @Test
  void anotherCounterBackEndInReplicaYamlCausesAWarningUntilReconfigureAppliesIt()
      throws Exception {
    startCluster();
    replaceInFile("c/replica-1/replica.yaml", "backend: nonsecure", "backend: daemon");
    assertThat(shell.tagma("up", "c").err())
        .contains("asks for a daemon counter", "admin reconfigure");

    shell.admin("reconfigure").ok();
    shell.kill(0);
    assertWriteSucceeds();

    assertThat(status())
        .extracting(replica -> replica.get("usig").asText())
        .containsExactly("nonsecure", "daemon", "nonsecure");
    assertThat(shell.tagma("up", "c").err()).isEmpty();
    assertThat(shell.admin("reconfigure").ok()).contains("Nothing is to change");
  }

  static List<ProtocolKind> protocolsWithStreams() {
    return nightlyOr(
        List.of(ProtocolKind.MINBFT, ProtocolKind.MINZYZZYVA), List.of(ProtocolKind.MINBFT));
  }

  @ParameterizedTest
  @MethodSource("protocolsWithStreams")
  void aReplicaThatHasLostItsDataVotesAgainOnceItIsReplaced(ProtocolKind protocol)
      throws Exception {
    shell.useProtocol(protocol, UsigBackend.DAEMON);
    startCluster();
    shell.kill(1);
    Folders.delete(folder.resolve("c/replica-1/data"));
    shell.tagma("replica", "c/replica-1").assertFailed(1, "replace-replica");
    if (protocol == ProtocolKind.MINBFT) {
      // The replica starts, and waits for an epoch that names it. The replacement will give it keys
      // that differ from the keys generated here.
      keygen("c/replica-1");
      shell.tagma("up", "c").ok();
    } else {
      Files.writeString(folder.resolve("c/replica-1/keys/signing.key"), "");
      assertThat(shell.admin("add-client", "second").err()).contains("c/replica-1 is passed over");
    }

    String printed = shell.admin("replace-replica", "1").ok();
    if (protocol == ProtocolKind.MINZYZZYVA) {
      assertThat(printed).containsPattern("usig-1 is no longer used");
    }
    shell.tagma("up", "c").ok();
    shell.kill(0);

    assertWriteSucceeds();
  }

  @Test
  void zyzzyvaReplacesCountersOneByOneAndAChangeToMinBftReplacesThemAll() throws Exception {
    shell.useProtocol(ProtocolKind.ZYZZYVA, UsigBackend.NONSECURE);
    startCluster();
    assertThat(currentConfig().usigForm()).isEqualTo(UsigForm.SIGNATURE);

    shell.kill(1);
    Folders.delete(folder.resolve("c/replica-1"));
    ClusterConfig before = currentConfig();
    shell.admin("replace-replica", "1", "--usig", "daemon").ok();
    shell.tagma("down", "c").ok();
    assertThat(shell.tagma("up", "c").ok()).contains("usig-1");
    assertThat(before.replicas())
        .extracting(replica -> currentConfig().hasSameCounter(replica, before))
        .containsExactly(true, false, true, true);
    assertThat(shell.admin("add-client", "second").ok()).doesNotContain("no longer used");
    assertThat(status())
        .extracting(replica -> replica.get("usig").asText())
        .containsExactly("nonsecure", "daemon", "nonsecure", "nonsecure");

    assertThat(shell.admin("reconfigure", "--protocol", "minbft").ok())
        .contains("usig-1", "no longer used");
    assertThat(currentConfig().replicas())
        .noneMatch(replica -> currentConfig().hasSameCounter(replica, before));
    shell.kill(0);
    assertWriteSucceeds();
  }

  private ClusterConfig currentConfig() {
    return ClusterFile.read(folder.resolve("c"));
  }

  @Test
  void aNewServiceJarContinuesOnTheExistingState() throws Exception {
    shell.init("c", "--service", "Adder", "--service-jar", buildAdderJar(1));
    shell.tagma("up", "c").ok();
    try (TagmaClient client = TagmaClient.connect(folder.resolve("c/client"))) {
      assertThat(client.submit(Bytes.EMPTY).join().toUtf8()).isEqualTo("1");

      shell
          .admin("reconfigure", "--service", "Absent")
          .assertFailed(1, "nothing has changed", "could not follow", "Absent");
      shell
          .admin("reconfigure", "--service-jar", buildAdderJar(10), "--protocol", "zyzzyva")
          .ok();
      shell.tagma("up", "c").ok();
      shell.kill(1);
      assertThat(client.submit(Bytes.EMPTY).join().toUtf8()).isEqualTo("11");
    }

    shell.tagma("backup", "b", "-c", "c/admin").ok();
    shell.tagma("restore", "b", "d").assertFailed(2, "--service-jar");
    assertThat(folder.resolve("c/replica-0/service.jar"))
        .hasSameBinaryContentAs(folder.resolve("10.jar"));
  }

  @Test
  void aChangeThatCannotBeMadeLeavesNothingBehind() throws Exception {
    startCluster();

    shell
        .admin("reconfigure", "--f", "2", "--usig", "xen")
        .assertFailed(2, "tagma keygen --counter");
    shell.admin("reconfigure", "--witnesses", "1").assertFailed(2, "can have no witnesses");
    shell.admin("replace-replica", "3").assertFailed(2, "from 0 to 2");
    shell.admin("add-client", "client", "--out", "twin").assertFailed(2, "already");
    shell.admin("add-client", "../x").assertFailed(2, "a name has");
    shell.admin("revoke-client", "nobody").assertFailed(2, "has no client 'nobody'");
    shell
        .admin("rotate-keys", "--members", keygen("other-keys", "--replica", "1"))
        .assertFailed(1, "replica 1 could not follow");
    shell.kill(1);
    shell.kill(2);
    shell.admin("rotate-keys").assertFailed(1, "needs 2 running replicas");

    assertThat(shell.run("sh", "-c", "ls c; find c -path '*/next/*'").ok().lines())
        .containsExactly("admin", "client", "cluster.yaml", "replica-0", "replica-1", "replica-2");
    assertThat(ClusterFile.read(folder.resolve("c")).epoch()).isZero();
  }

  @Test
  void aReplicaThatHangsIsReplacedByTheOthers() {
    startCluster("--usig-form", "signature");
    shell.signal(0, "STOP");
    try {
      shell.admin("replace-replica", "0").ok();
      assertWriteSucceeds();
    } finally {
      shell.signal(0, "CONT");
    }

    shell.kill(1);
    assertWriteSucceeds();
  }

  @Test
  void thePrimaryStepsDown() {
    startCluster();

    assertThat(shell.admin("step-down").ok()).contains("replica 1");

    assertWriteSucceeds();
    assertThat(awaitAgreement().get("view").asInt()).isEqualTo(1);
  }

  @Test
  void thePrimaryStaysPrimaryAcrossAChangeUnlessItIsReplaced() {
    startCluster("--usig-form", "signature");
    shell.admin("step-down").ok();
    assertThat(shell.admin("reconfigure").ok()).contains("Nothing is to change");

    shell.admin("add-client", "second").ok();
    assertThat(ClusterFile.read(folder.resolve("c")).firstPrimary()).isEqualTo(new ReplicaId(1));

    shell.kill(1);
    shell.admin("replace-replica", "1").ok();
    assertThat(ClusterFile.read(folder.resolve("c")).firstPrimary()).isEqualTo(new ReplicaId(2));
    assertWriteSucceeds();
  }

  @Test
  void reconfigureChangesOnlyTheGivenLimitsOfTheCallBudgetAndChecksTheirRange() {
    startCluster();
    assertThat(shell.admin("upgrade").ok()).contains("Nothing is to upgrade");

    shell.admin("reconfigure", "--call-steps", "200000", "--call-millis", "900").ok();
    shell
        .admin(
            "reconfigure",
            "--call-depth",
            "300",
            "--call-allocated-bytes",
            "4000000",
            "--call-read-bytes",
            "5000000")
        .ok();

    assertThat(shell.admin("reconfigure", "--call-depth", "1").err())
        .contains("call-depth must be from 100");
    assertThat(ClusterFile.read(folder.resolve("c")).rules().budget())
        .isEqualTo(new CallBudget(200_000, 300, 4_000_000, 5_000_000, 900));
    assertWriteSucceeds();
  }

  /**
   * Builds a service whose every command adds {@code step} to a stored sum, and returns the name of
   * its jar.
   */
  private String buildAdderJar(int step) throws IOException {
    AdderJar.build(shell, folder.resolve(step + ".jar"), "Adder", step);
    return step + ".jar";
  }
}
