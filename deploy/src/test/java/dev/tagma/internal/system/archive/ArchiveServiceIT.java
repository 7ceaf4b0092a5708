package dev.tagma.internal.system.archive;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import dev.tagma.Bytes;
import dev.tagma.internal.cli.launcher.ParentProcessWatcher;
import dev.tagma.internal.nfs.testing.NfsCallFailedException;
import dev.tagma.internal.nfs.testing.NfsClient;
import dev.tagma.internal.nfs.testing.RpcSocket;
import dev.tagma.internal.system.fixture.GatewayProcess;
import dev.tagma.internal.system.fixture.Shell;
import dev.tagma.internal.testing.Prerequisite;
import java.io.BufferedReader;
import java.io.IOException;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/**
 * Tests the archive service through the {@code tagma archive} commands, with real provider
 * processes.
 */
@Tag("long")
class ArchiveServiceIT extends ArchiveServiceTestBase {
  @Test
  void snapshotsSurviveACrashLostShardsALostProviderAndTheLossOfAllLocalState() throws Exception {
    sh(
        "mkdir tree; head -c 20M /dev/urandom >tree/large; echo text >tree/small; ln -s small tree/link");
    assertThat(archive("snapshot", "tree").ok()).contains("has 3 files and 20.0 MiB");
    String first = new ObjectMapper()
        .readTree(archive("list", "--json").ok())
        .at("/snapshots/0/id")
        .asText();

    sh("cp -a tree old; head -c 100M /dev/urandom >tree/new");
    String before = sh("find a/provider-0/data -type f");
    Process interrupted = shell
        .processBuilder(Shell.TAGMA.toString(), "archive", "snapshot", "-c", "a/owner", "tree")
        .start();
    Shell.await(() -> !sh("find a/provider-0/data -type f 2>/dev/null || true").equals(before));
    interrupted.destroyForcibly().waitFor();
    assertThat(archive("list").ok().lines()).hasSize(2);
    assertThat(archive("audit").ok()).contains("No loss was found in 1 snapshot.");
    assertThat(folder.resolve("a/owner/tmp")).isEmptyDirectory();

    sh("rm -r a/provider-1/data/owner/shards");
    Shell.CommandResult audit = archive("audit", "--spot-check", "10");
    assertThat(audit.status()).isEqualTo(1);
    String proof = audit
        .out()
        .lines()
        .filter(line -> line.contains("proof of misbehaviour"))
        .findFirst()
        .orElseThrow()
        .replaceFirst(".*: ", "");
    assertThat(shell.tagma("archive", "verify", proof).ok()).contains("had lost it");
    shell.tagma("archive", "verify", "tree/small").assertFailed(1, "proves nothing");
    assertThat(archive("repair").ok()).contains("repaired", "No loss remains");

    killProvider(0);
    sh("head -c 1M /dev/urandom >tree/new");
    assertThat(archive("snapshot", "tree").err())
        .contains("provider 0", "nothing listens there", "tagma archive repair");
    String ownerKey =
        sh("sed -n 's/^owner-key: \"\\(.*\\)\"/\\1/p' a/owner/archive.yaml").strip();
    sh("rm -r a/provider-0");
    replaceInFile(
        "a/owner/archive.yaml",
        providerEntry(0),
        shell
            .tagma(
                "archive",
                "keygen",
                "a/provider-0",
                "--owner-key",
                ownerKey,
                "--host",
                "127.0.0.1",
                "--port",
                "" + basePort,
                "--disks",
                "4")
            .ok());
    shell.tagma("archive", "up", "a").ok();
    archive("repair").ok();
    assertThat(archive("plan", "--overhead", "2").ok())
        .contains("4 disks", "(4,2) (1,1) (1,1)", "'need: 2'");

    killProvider(2);
    loseLocalState();
    assertRestores("latest", "tree");
    assertRestores(first, "old");
    killProvider(1);
    archive("restore", "latest", "nowhere")
        .assertFailed(1, "too few providers", "provider 1", "provider 2");

    shell.tagma("archive", "init", "other", "--providers", "0").ok();
    sh("cp other/owner/keys/archive.key a/owner/keys");
    archive("restore", "latest", "nowhere").assertFailed(2, "is the wrong key");
    assertThat(folder.resolve("nowhere")).doesNotExist();
  }

  @Test
  void theFileSystemIsArchivedOnAScheduleBrowsedFromTheKeyAloneAndRestoredAsACluster()
      throws Exception {
    shell.requireTool("nfs-cat", "libnfs-utils");
    shell.init("c", "--service", "fs");
    shell.tagma("up", "c").ok();
    sh("head -c 3000000 /dev/urandom >large");
    try (GatewayProcess gateway = GatewayProcess.nfs(shell, "c/client");
        RpcSocket socket = new RpcSocket(gateway.port())) {
      NfsClient nfs = new NfsClient(socket);
      Bytes root = nfs.mount("/");
      nfs.mkdir(root, "inner", 0755);
      sh("nfs-cp large '" + url(gateway, "/inner/large") + "'");
      assertThat(archive("snapshot", "--cluster", "c/admin").ok()).contains("has 1 file and");
      archive("restore", "latest", "backup").ok();
      shell.tagma("backup", "--verify", "backup/cluster.bak").ok();

      Process schedule = shell
          .processBuilder(
              Shell.TAGMA.toString(),
              "archive",
              "snapshot",
              "-c",
              "a/owner",
              "--file-system",
              "c/admin",
              "--every",
              "1s",
              "--allow-empty",
              ParentProcessWatcher.OPTION)
          .redirectError(ProcessBuilder.Redirect.INHERIT)
          .start();
      try {
        BufferedReader scheduleOutput = schedule.inputReader(UTF_8);
        assertThat(scheduleOutput.readLine()).contains("has 1 file and");
        nfs.remove(nfs.lookup(root, "inner"), "large");
        while (!scheduleOutput.readLine().contains("has 0 files")) {
          assertThat(schedule.isAlive()).isTrue();
        }
      } finally {
        schedule.destroyForcibly().waitFor();
      }
    }
    shell.tagma("down", "c").ok();
    loseLocalState();
    killProvider(0);

    try (GatewayProcess gateway = GatewayProcess.archive(shell, "a/owner");
        RpcSocket socket = new RpcSocket(gateway.port())) {
      NfsClient nfs = new NfsClient(socket);
      Bytes root = nfs.mount("/");
      String withTheFile = new ObjectMapper()
          .readTree(archive("list", "--json").ok())
          .at("/snapshots/1/id")
          .asText();
      String name = nfs.names(root).stream()
          .filter(each -> each.endsWith(withTheFile))
          .findFirst()
          .orElseThrow();
      sh("nfs-cat '" + url(gateway, "/" + name + "/inner/large") + "' | cmp large");
      assertThat(sh("nfs-ls -R '" + url(gateway, "/") + "'"))
          .contains("latest", " 3000000 " + name + "/inner/large", "cluster.bak");
      NfsCallFailedException.assertFails(
          "EROFS", () -> nfs.create(nfs.lookup(root, name), "new", 0644));
    }
  }

  @Test
  void anUnprivilegedUserRestoresAHardLinkToAFileInADirectoryWithMode000() {
    Prerequisite.assume(
        sh("id -u").strip().equals("0"), "only root can archive a closed directory");
    // The restorer writes files in batches of 16,384. The 17,000 files in tree/m put the two names
    // of the hard link into different batches.
    sh("mkdir -p tree/a tree/m; echo text >tree/a/file; ln tree/a/file tree/z; chmod 0 tree/a;"
        + " echo secret >tree/shared; chown 1234:5678 tree/shared; chmod 640 tree/shared;"
        + " cd tree/m; seq 17000 | xargs touch");
    archive("snapshot", "tree").ok();
    sh("setpriv --inh-caps=-all --bounding-set=-all '" + Shell.TAGMA
        + "' archive restore -c a/owner latest restored");
    assertThat(sh("cd restored; stat -c '%a' a; stat -c '%h' z; cat z")).isEqualTo("0\n2\ntext\n");
    // The restoring user could not give the file its original group. The group's read permission is
    // dropped, or that user's own group could read the file.
    assertThat(sh("stat -c %a restored/shared")).isEqualTo("600\n");
  }

  @Test
  void aSourceThatHasLostAMountIsRefusedAndAFirstSnapshotIsLockedForAMonth() throws IOException {
    Prerequisite.assume(
        shell.run("unshare", "-rm", "true").status() == 0,
        "this test needs 'unshare -rm', from util-linux, and user namespaces");
    sh("mkdir -p 'tree/a disk' whole; echo text >tree/file; echo stray >whole/stray");
    String snapshot = "'" + Shell.TAGMA + "' archive snapshot -c a/owner ";
    shell
        .run(
            "unshare",
            "-rm",
            "sh",
            "-ec",
            "for d in 'tree/a disk' whole; do mount -t tmpfs none \"$d\"; echo data >\"$d/data\"; done; "
                + snapshot + "whole; " + snapshot + "tree")
        .ok();

    archive("snapshot", "whole", "--full").assertFailed(1, "whole is no longer mounted");
    archive("restore", "latest", "restored").ok();
    assertThat(folder.resolve("restored/a disk/data")).hasContent("data\n");
    JsonNode first = new ObjectMapper().readTree(archive("list", "--json").ok()).at("/snapshots/0");
    assertThat(Duration.between(
            Instant.parse(first.get("taken").asText()),
            Instant.parse(first.get("keptUntil").asText())))
        .hasDays(30);

    Shell.CommandResult withoutMount = archive("snapshot", "tree");
    assertThat(withoutMount.status()).isEqualTo(3);
    assertThat(withoutMount.err()).contains("tree/a disk is no longer mounted", "--allow-empty");
    archive("snapshot", "tree", "--allow-empty").ok();
  }

  @Test
  void aScheduleRefusesAnEmptiedSourceAndKeepsItsLastSnapshotFromExpiring() throws Exception {
    sh("mkdir tree; echo text >tree/file");
    archive("snapshot", "tree", "--keep-days", "1").ok();
    sh("rm tree/file");
    Process schedule = shell
        .processBuilder(
            Shell.TAGMA.toString(),
            "archive",
            "snapshot",
            "-c",
            "a/owner",
            "tree",
            "--every",
            "1s",
            ParentProcessWatcher.OPTION)
        .redirectErrorStream(true)
        .start();
    try {
      BufferedReader lines = schedule.inputReader(UTF_8);
      assertThat(lines.readLine()).contains("was about to expire, and is kept as");
      assertThat(List.of(lines.readLine(), lines.readLine()))
          .allMatch(line -> line.contains("it will try again") && line.contains("has no files"));
    } finally {
      schedule.destroyForcibly().waitFor();
    }
    archive("restore", "latest", "restored").ok();
    assertThat(folder.resolve("restored/file")).hasContent("text\n");
  }

  @Test
  void wrongUseIsExplained() {
    shell.tagma("archive", "init", "a").assertFailed(2, "an archive is never written over");
    shell
        .tagma("archive", "init", "x", "--providers", "2", "--need", "3")
        .assertFailed(2, "--need must be from 1 to 2");
    shell.tagma("archive", "init", "x", "--quota", "plenty").assertFailed(2, "--quota: 'plenty'");
    assertThat(folder.resolve("x/owner")).doesNotExist();
    archive("snapshot").assertFailed(2, "name one of PATH");
    shell
        .run(
            "sh",
            "-c",
            "d=$(printf 'caf\\351'); mkdir $d; '" + Shell.TAGMA
                + "' archive snapshot -c a/owner $d; s=$?; rmdir $d; exit $s")
        .assertFailed(2, "encoding");
    archive("snapshot", "missing").assertFailed(2, "there is no file or folder missing");
    archive("restore", "latest", "x").assertFailed(2, "the archive has no snapshot");
    archive("audit", "--spot-check", "101").assertFailed(2, "from 0 to 100");
    assertThat(shell
            .tagma("archive", "plan", "--disks", "8,8,8", "--overhead", "6")
            .ok())
        .containsPattern(
            "\\(3,1\\) +6.00 +3.8e-08 +7.4 +\\(8,4\\) \\(8,4\\) \\(8,4\\)\n\\(3,2\\) +6.00 +4.1e-04 +3.4 +\\(8,2\\)");
  }

  private static String url(GatewayProcess gateway, String path) {
    return "nfs://" + GatewayProcess.HOST + path + "?nfsport=" + gateway.port() + "&mountport="
        + gateway.port();
  }
}
