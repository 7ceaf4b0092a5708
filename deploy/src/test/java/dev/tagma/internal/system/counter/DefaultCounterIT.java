package dev.tagma.internal.system.counter;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.cli.launcher.LocalProcess;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.epoch.EpochFolder;
import dev.tagma.internal.folder.Folders;
import dev.tagma.internal.system.fixture.Shell;
import dev.tagma.internal.system.fixture.ShellTestBase;
import dev.tagma.replica.TagmaReplica;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/**
 * Tests which trusted counters a cluster gets if no back end is named, and that those counters
 * protect it when a replica's folder is restored from an old copy.
 */
@Tag("long")
class DefaultCounterIT extends ShellTestBase {
  @Test
  void aReplicaFolderRestoredFromAnOldCopyUndoesNoWrite() throws Exception {
    createCluster("init", "c", "--protocol", "minbft").ok();
    // Each replica starts the counter daemon beside its folder, and restarts that daemon if it
    // dies. Replica 2 is correct, but starts late and so misses both writes.
    try (TagmaReplica primary = startReplica(0)) {
      try (TagmaReplica backup = startReplica(1)) {
        shell.kv("--timeout", "60", "put", "balance", "100").ok();
      }
      Folders.copy(folder.resolve("c/replica-1"), folder.resolve("copy"));
      try (TagmaReplica backup = startReplica(1)) {
        shell.counterProcess(1).destroyForcibly();
        shell.kv("--timeout", "60", "put", "balance", "0").ok();
      }
    }
    Folders.delete(folder.resolve("c/replica-1"));
    Files.move(folder.resolve("copy"), folder.resolve("c/replica-1"));

    shell.tagma("replica", "c/replica-1").assertFailed(1, "the trusted counter is at");

    try (TagmaReplica late = startReplica(2);
        TagmaReplica primary = startReplica(0)) {
      assertThat(shell.kv("--timeout", "60", "get", "balance").ok()).isEqualTo("0\n");
    }
    assertThat(LocalProcess.counter(folder.resolve("c/usig-0")).isRunning()).isFalse();
  }

  @Test
  void initAcceptsAMembersNonsecureCounterOnlyIfAskedToOrIfTheProtocolIsSafeWithoutCounters()
      throws IOException {
    List<String> files = new ArrayList<>();
    for (int id = 0; id < 4; id++) {
      files.add(keygen("r" + id, "--replica", "" + id, "--host", "h" + id, "--port", "7400"));
    }
    String three = String.join(",", files.subList(0, 3));

    shell
        .tagma("init", "a", "--protocol", "minzyzzyva", "--members", three)
        .assertFailed(2, "replica 0 has a nonsecure counter", "--usig nonsecure");
    assertThat(folder.resolve("a")).doesNotExist();
    shell
        .tagma("init", "a", "--protocol", "minbft", "--members", three, "--usig", "nonsecure")
        .ok();
    shell
        .tagma("init", "b", "--protocol", "pbft", "--members", String.join(",", files))
        .ok();
  }

  @Test
  void aChangeToMinBftAndARestoreBothGiveDaemonsInTheSignatureForm() throws IOException {
    shell.useProtocol(ProtocolKind.PBFT);
    createCluster("init", "c", "--protocol", "pbft").ok();
    shell.tagma("up", "c").ok();
    assertThat(Files.getPosixFilePermissions(folder.resolve("c/replica-0/replica.log")))
        .isEqualTo(PosixFilePermissions.fromString("rw-------"));
    increment("c/client");
    shell.tagma("backup", "-c", "c/admin", "pbft.bak").ok();

    shell.admin("reconfigure", "--protocol", "minbft").ok();

    assertDaemonsInSignatureForm("c");
    assertThat(increment("c/client")).isEqualTo(2);
    createCluster("restore", "pbft.bak", "d", "--protocol", "minzyzzyva").ok();
    assertDaemonsInSignatureForm("d");
    shell.tagma("backup", "-c", "c/admin", "minbft.bak").ok();
    createCluster("restore", "minbft.bak", "e", "--usig", "daemon").ok();
    assertDaemonsInSignatureForm("e");

    String file = keygen("c/replica-2", "--counter", "nonsecure");
    shell
        .admin("rotate-keys", "--members", file)
        .assertFailed(2, "has a nonsecure counter", "--force");
  }

  /**
   * Runs a command that creates a cluster, on free ports. Unlike {@link Shell#init}, it adds no
   * option that chooses the counters.
   */
  private Shell.CommandResult createCluster(String... arguments) {
    shell.stopOnClose("c");
    return shell.tagma(
        Stream.concat(Stream.of(arguments), Stream.of("--base-port", "" + Shell.freeBasePort()))
            .toArray(String[]::new));
  }

  private TagmaReplica startReplica(int id) {
    return TagmaReplica.start(folder.resolve("c/replica-" + id));
  }

  private void assertDaemonsInSignatureForm(String name) {
    ClusterConfig cluster = EpochFolder.read(folder.resolve(name)).current();
    assertThat(cluster.members())
        .extracting(member -> member.usig().backend())
        .containsOnly(UsigBackend.DAEMON);
    assertThat(cluster.usigForm()).isEqualTo(UsigForm.SIGNATURE);
  }
}
