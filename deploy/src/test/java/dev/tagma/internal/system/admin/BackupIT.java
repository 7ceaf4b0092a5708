package dev.tagma.internal.system.admin;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.client.TagmaClient;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.folder.Folders;
import dev.tagma.internal.system.counter.InterceptableTpm;
import dev.tagma.internal.system.fixture.GatewayProcess;
import dev.tagma.internal.system.fixture.RedisIncrementLoad;
import dev.tagma.internal.system.fixture.Shell;
import dev.tagma.internal.system.fixture.ShellTestBase;
import dev.tagma.kv.KvClient;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/**
 * Tests {@code tagma backup} on real clusters, online and offline, and the clusters that
 * {@code tagma restore} makes from the backup files.
 */
@Tag("long")
class BackupIT extends ShellTestBase {
  private static final int KEYS = 3_000;

  @Test
  void aBackupUnderLoadRestoresOntoAnotherProtocolWithEveryEarlierWrite() throws Exception {
    shell.init("c");
    setCheckpointSlots(16);
    shell.run("cp", "c/cluster.yaml", "c/admin").ok();
    replaceInFile("c/client/client.yaml", "# timeout-seconds: 15", "timeout-seconds: 120");
    shell.tagma("up", "c").ok();
    try (KvClient kv = connectKv("c/client")) {
      IntStream.range(0, KEYS)
          .mapToObj(i -> kv.put(key(i), value(i)))
          .toList()
          .forEach(CompletableFuture::join);
      kv.put(Bytes.utf8("lease"), Bytes.EMPTY, Duration.ofMillis(1)).join();
    }
    shell.signal(2, "STOP");
    shell.tagma("backup", "b", "-c", "c/client").assertFailed(2, "is not an admin");

    String printed;
    try (GatewayProcess gateway = GatewayProcess.redis(shell, "c/client");
        RedisIncrementLoad load = new RedisIncrementLoad(gateway)) {
      load.awaitProgress();
      printed = shell.tagma("backup", "b", "-c", "c/admin").ok();
      assertThat(load.finish().violation()).isEmpty();
    }
    shell.kill(2);
    shell.tagma("backup", "b", "-c", "c/admin").assertFailed(2, "never written over");
    shell.tagma("down", "c").ok();
    assertThat(printed).contains("have signed");

    String root = printed.strip().substring(printed.strip().lastIndexOf(' ') + 1);
    assertThat(shell.tagma("backup", "--verify", "b").ok())
        .contains("Who made it has not been checked")
        .doesNotContain("signed", "certified")
        .endsWith(root + "\n");
    shell
        .tagma("restore", "b", "d", "--root", "0" + root)
        .assertFailed(1, "not the one that was given");
    restoreAndStart("--root", root, "--protocol", "zyzzyva", "--witnesses", "1");
    try (KvClient kv = connectKv("d/client")) {
      assertThat(IntStream.range(0, KEYS).mapToObj(i -> kv.get(key(i))).toList().stream()
              .map(got -> got.join().orElseThrow()))
          .containsExactlyElementsOf(
              IntStream.range(0, KEYS).mapToObj(BackupIT::value).toList());
      assertThat(kv.get(Bytes.utf8("lease")).join()).isEmpty();
    }
    assertThat(increment("d/client")).isGreaterThan(1);
    shell.tagma("admin", "-c", "d/admin", "replace-replica", "1").ok();
    assertThat(shell.run("sh", "-c", "ls -A | grep -c tagma-backup").out()).isEqualTo("0\n");
  }

  @Test
  void afterEveryReplicaLosesAUsigCertificateAnyTwoFoldersRestoreEveryAcknowledgedWrite()
      throws Exception {
    List<InterceptableTpm> tpms = new ArrayList<>();
    try {
      for (int id : shell.replicaIds()) {
        tpms.add(new InterceptableTpm(shell, folder.resolve("tpm-" + id)));
        enrol(id, "--usig", "tpm2", "--tpm", tpms.get(id).socket.toString());
      }
      shell.init("c", "--enrolments", "0.yaml,1.yaml,2.yaml");
      adoptCounters();
      shell.tagma("up", "c").ok();
      for (int sum = 1; sum <= 5; sum++) {
        assertThat(increment("c/client")).isEqualTo(sum);
      }
      shell.tagma("backup", "--offline", "b", "c").assertFailed(2, "is running");

      // Makes the TPMs of the backups, and then the primary's TPM, lose a USIG certificate. Writing
      // goes on until the loss has stopped those replicas.
      for (List<Integer> victims : List.of(List.of(1, 2), List.of(0))) {
        victims.forEach(id -> tpms.get(id).resetDuringEachCertification());
        while (victims.stream().anyMatch(shell::isRunning)) {
          try (KvClient kv = new KvClient(
              TagmaClient.connect(folder.resolve("c/client"), Duration.ofSeconds(2)))) {
            kv.put(Bytes.utf8("other"), Bytes.EMPTY)
                .exceptionally(unanswered -> null)
                .join();
          }
        }
      }
      assertThat(shell.replicaIds()).allMatch(id -> replicaOutput(id).contains("is lost"));
      shell.tagma("down", "c").ok();
    } finally {
      for (InterceptableTpm tpm : tpms) {
        tpm.close();
      }
    }

    shell
        .tagma("backup", "--offline", "b", "c/replica-1")
        .assertFailed(1, "takes 2 of their folders");
    shell
        .tagma("backup", "--offline", "b", "c/replica-1", "c/replica-1")
        .assertFailed(2, "give each replica once");
    for (int absent : shell.replicaIds()) {
      shell.run("rm", "-rf", "b", "d").ok();
      shell
          .tagma(
              "backup",
              "--offline",
              "b",
              "c/replica-" + (absent + 1) % 3,
              "c/replica-" + (absent + 2) % 3)
          .ok();
      shell.tagma("restore", "b", "d").assertFailed(2, "Choose the new counters");
      restoreAndStart("--usig", "daemon", "--keep-clients");
      shell.run("cp", "d/cluster.yaml", "c/client").ok();
      assertThat(increment("c/client")).isEqualTo(6);
      shell.tagma("down", "d").ok();
    }
  }

  @Test
  void anOfflineBackupNeedsOnlyOneIntactStateAndLeavesOutAReplicaWithADamagedLog()
      throws Exception {
    shell.useProtocol(ProtocolKind.ZYZZYVA);
    shell.init("c");
    shell.tagma("up", "c").ok();
    increment("c/client");
    shell.admin("rotate-keys").ok();
    increment("c/client");
    shell.killReplicas();
    Files.writeString(folder.resolve("c/replica-0/data/log/manifest"), "garbage");
    Files.writeString(folder.resolve("c/replica-1/data/state/CURRENT"), "garbage");
    Folders.delete(folder.resolve("c/replica-2/data/state"));

    Shell.CommandResult backup = shell.tagma("backup", "--offline", "b", "c");

    assertThat(backup.ok()).contains("epoch 1");
    assertThat(backup.err()).contains("c/replica-0 is left out", "only the log of c/replica-1");
    restoreAndStart();
    assertThat(increment("d/client")).isEqualTo(3);
  }

  @Test
  void anEncryptedBackupByALateAdminIsVerifiedFromTheFoundingFileAndRestored() throws Exception {
    shell.requireTool("age", "age");
    shell.init("c");
    shell.init("other");
    Files.copy(folder.resolve("c/cluster.yaml"), folder.resolve("founding.yaml"));
    shell.tagma("up", "c").ok();
    increment("c/client");
    shell.admin("rotate-keys").ok();
    // An admin that is given only the current cluster.yaml has no epoch certificates.
    Folders.delete(folder.resolve("c/admin/epochs"));
    shell.kill(2);
    String recipient = newAgeKey("key");
    Files.createDirectory(folder.resolve("out"));
    shell.export("TMPDIR", Files.createDirectory(folder.resolve("tmp")).toString());

    Shell.CommandResult backup =
        shell.tagma("backup", "out/b", "-c", "c/admin", "--recipient", recipient);

    assertThat(backup.ok()).contains("epoch 1");
    assertThat(backup.err()).doesNotContain("warning");
    shell.tagma("down", "c").ok();
    shell
        .tagma("backup", "--offline", "out/offline", "c", "--recipient", recipient)
        .ok();
    shell.run("age", "-d", "-i", "key", "-o", "plain", "out/offline").ok();
    shell.tagma("backup", "--verify", "out/b").assertFailed(2, "encrypted with age", "--identity");
    assertThat(verify("out/b", "founding.yaml").ok())
        .contains("certified by the cluster in founding.yaml", "The admins of that epoch: admin.");
    verify("out/b", "other").assertFailed(1, "is not a backup of the cluster in other");
    verify("out/offline", "founding.yaml").assertFailed(1, "offline backup");
    assertThat(Folders.list(folder.resolve("out"))).hasSize(2);
    assertThat(folder.resolve("tmp")).isEmptyDirectory();

    Files.move(folder.resolve("out/b"), folder.resolve("b"));
    shell
        .tagma("restore", "b", "d", "--identity", "key", "--cluster", "other/cluster.yaml")
        .assertFailed(1, "is not a backup of the cluster");
    assertThat(folder.resolve("d")).doesNotExist();
    restoreAndStart("--identity", "key", "--cluster", "founding.yaml");
    assertThat(increment("d/client")).isEqualTo(2);
  }

  /** The cluster is never started, so the command waits for it and then fails. */
  @Test
  void aBackupThatIsInterruptedOrFailsLeavesNothingAndKeepsPlaintextFromTheFilesFolder()
      throws Exception {
    shell.requireTool("age", "age");
    shell.init("c");
    Path out = Files.createDirectory(folder.resolve("out"));
    Path temporary = Files.createDirectory(folder.resolve("tmp"));
    shell.export("TMPDIR", temporary.toString());
    // A process that was started in the background ignores SIGINT, and so would its children.
    Process backup = shell
        .processBuilder(
            "env",
            "--default-signal=INT",
            Shell.TAGMA.toString(),
            "backup",
            "out/b",
            "-c",
            "c/admin",
            "--recipient",
            newAgeKey("key"))
        .start();
    try {
      Shell.await(() -> !backup.isAlive()
          || shell.run("sh", "-c", "ls tmp/.tagma-backup-*/state/CURRENT").status() == 0);
      assertThat(out).isEmptyDirectory();
      shell.run("sh", "-c", "kill -INT " + backup.pid()).ok();
      assertThat(backup.waitFor()).isEqualTo(130);
    } finally {
      backup.destroyForcibly();
    }
    assertThat(temporary).isEmptyDirectory();

    shell.tagma("backup", "out/b", "-c", "c/absent").assertFailed(2, "c/absent");
    assertThat(out).isEmptyDirectory();
  }

  /** Makes a file with a secret key of age, and returns the public key. */
  private String newAgeKey(String file) {
    shell.run("age-keygen", "-o", file).ok();
    return shell.run("age-keygen", "-y", file).ok().strip();
  }

  private Shell.CommandResult verify(String file, String cluster) {
    return shell.tagma("backup", "--verify", file, "--identity", "key", "--cluster", cluster);
  }

  /** Restores the backup file {@code b} as the cluster {@code d}, and starts that cluster. */
  private void restoreAndStart(String... options) {
    shell.stopOnClose("d");
    shell
        .tagma(Stream.concat(
                Stream.of("restore", "b", "d", "--base-port", "" + Shell.freeBasePort()),
                Stream.of(options))
            .toArray(String[]::new))
        .ok();
    shell.tagma("up", "d").ok();
  }

  private static Bytes key(int number) {
    return Bytes.utf8("key " + number);
  }

  /**
   * Returns the pseudo-random value of a numbered key. It has 10 kB, or 1.9 MB for every thousandth
   * key.
   */
  private static Bytes value(int number) {
    byte[] value = new byte[number % 1_000 == 0 ? 1_900_000 : 10_000];
    new Random(number).nextBytes(value);
    return Bytes.of(value);
  }
}
