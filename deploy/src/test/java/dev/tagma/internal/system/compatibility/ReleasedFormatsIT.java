package dev.tagma.internal.system.compatibility;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.blocks.BlockClient;
import dev.tagma.internal.cluster.ClusterFile;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.folder.Folders;
import dev.tagma.internal.nfs.testing.NfsClient;
import dev.tagma.internal.nfs.testing.RpcSocket;
import dev.tagma.internal.server.folder.RecoveryFiles;
import dev.tagma.internal.server.setup.ClientPublicKeyFile;
import dev.tagma.internal.server.setup.ReplicaPublicKeyFile;
import dev.tagma.internal.system.fixture.GatewayProcess;
import dev.tagma.internal.system.fixture.Shell;
import dev.tagma.internal.system.fixture.ShellTestBase;
import dev.tagma.internal.usig.Enrolment;
import java.io.IOException;
import java.nio.file.Files;
import java.util.List;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * Tests that this release reads, without loss, a sample of every format that the first release
 * stored.
 */
@Tag("long")
class ReleasedFormatsIT extends ShellTestBase {
  /** The names of the keys, or of the files, that each sample cluster holds. */
  private static final List<String> NAMES = List.of("first", "second", "third");

  @BeforeEach
  void unpack() throws IOException {
    ReleasedSamples.FORMATS.unpack(shell, folder);
  }

  @ParameterizedTest
  @ValueSource(strings = {"minbft", "minzyzzyva", "tpm12", "zyzzyva"})
  void aKeyValueStoreKeepsItsKeysThroughAnUpgradeAndItsBackupFileIsRestored(String name)
      throws IOException {
    shell.requireToolsFor(UsigBackend.TPM2);
    startSampleCluster(name);
    assertHasItsKeys();
    assertThat(increment("c/client")).isOne();
    upgrade();
    assertHasItsKeys();
    assertThat(increment("c/client")).isEqualTo(2);
    assertThat(status())
        .allMatch(
            replica -> replica.get("up").asBoolean() && replica.get("differsAt").isNull());
    assertThat(replicaOutput(0)).doesNotContain("damage");

    shell.stopOnClose("d");
    shell
        .tagma(
            "restore",
            name + ".bak",
            "d",
            "--root",
            read(name + ".root").strip(),
            "--cluster",
            "c/admin",
            "--usig",
            "nonsecure",
            "--base-port",
            "" + Shell.freeBasePort())
        .ok();
    shell.tagma("up", "d").ok();
    assertThat(shell.tagma("kv", "-c", "d/client", "get", "second", "--raw").ok())
        .isEqualTo(read("data"));
    assertThat(ClusterFile.read(folder.resolve("d")).rules().isUpgradeDue()).isTrue();
  }

  @Test
  void aFileSystemKeepsItsFiles() throws Exception {
    startSampleCluster("pbft");
    assertHasItsFiles();
    assertThat(shell.admin("reconfigure", "--call-depth", "300").err()).contains("admin upgrade");
    upgrade();
    assertHasItsFiles();
  }

  private void assertHasItsKeys() throws IOException {
    for (String key : NAMES) {
      assertThat(shell.kv("get", key, "--raw").ok()).isEqualTo(read("data"));
      assertThat(shell.kv("get", key + "-expires").ok()).isEqualTo("soon\n");
    }
  }

  private void assertHasItsFiles() throws Exception {
    try (GatewayProcess gateway = GatewayProcess.nfs(shell, "c/client");
        RpcSocket socket = new RpcSocket(gateway.port())) {
      NfsClient nfs = new NfsClient(socket);
      Bytes root = nfs.mount("/");
      assertThat(nfs.names(root)).containsExactlyInAnyOrderElementsOf(NAMES);
      for (String name : NAMES) {
        assertThat(nfs.read(nfs.lookup(root, name), 0, 1 << 20).toUtf8()).isEqualTo(read("data"));
      }
    }
  }

  @Test
  void publicKeyFilesEnrolmentsAndRecoveryReportsAreRead() {
    assertThat(ReplicaPublicKeyFile.read(folder.resolve("replica-card.yaml")).counter())
        .contains(Enrolment.read(folder.resolve("enrolment.yaml")).pin());
    assertThat(ClientPublicKeyFile.read(folder.resolve("client-card.yaml")).id().name())
        .isEqualTo("guest");
    assertThat(new RecoveryFiles(folder.resolve("zyzzyva/replica-1")).last().report())
        .contains("fresh keys");
  }

  @Test
  void aBlockStoreKeepsItsBlocks() throws IOException {
    shell.tagma("blocks", "up", "blocks").ok();
    try (BlockClient client = BlockClient.connect(folder.resolve("blocks/client"))) {
      assertThat(client.volume("disk").read(0, read("data").length()).join().toUtf8())
          .isEqualTo(read("data"));
      shell.tagma("blocks", "repair", "-c", "blocks/client").ok();
    } finally {
      shell.tagma("blocks", "down", "blocks").ok();
    }
  }

  @Test
  void anArchiveIsRestoredAndAuditedAndItsStoredProofVerifies() throws IOException {
    shell.tagma("archive", "up", "archive").ok();
    try {
      shell
          .tagma("archive", "restore", "-c", "archive/owner", "latest", "restored")
          .ok();
      assertThat(read("restored/data")).isEqualTo(read("data"));
      shell
          .tagma("archive", "audit", "-c", "archive/owner", "--spot-check", "100")
          .ok();
    } finally {
      shell.tagma("archive", "down", "archive").ok();
    }
    assertThat(shell
            .tagma(
                "archive",
                "verify",
                Folders.list(folder.resolve("archive/owner/proofs")).get(0).toString())
            .ok())
        .contains("had lost it");
  }

  /**
   * Moves a sample cluster to {@code c}, checks its epochs against the anchor that was saved with
   * it, and starts it.
   */
  private void startSampleCluster(String name) throws IOException {
    Files.move(folder.resolve(name), folder.resolve("c"));
    shell.stopOnClose("c");
    shell
        .tagma("anchor", "c/replica-0", "--from", read(name + ".anchor").strip())
        .ok();
    shell.tagma("up", "c").ok();
  }

  private String read(String file) throws IOException {
    return Files.readString(folder.resolve(file));
  }
}
