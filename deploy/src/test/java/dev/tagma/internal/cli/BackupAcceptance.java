package dev.tagma.internal.cli;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.client.TagmaClient;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.util.Folders;
import dev.tagma.kv.KvClient;
import java.nio.file.Files;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** Backups of real clusters, and the clusters that are made from them. */
class BackupAcceptance extends ShellTestBase {
  private static final int KEYS = 3_000;

  @Test
  void aBackupUnderLoadRestoresOntoAnotherProtocolWithEveryEarlierWrite() throws Exception {
    shell.init("c");
    setCheckpointSlots(16);
    shell.run("cp", "c/cluster.yaml", "c/admin").ok();
    edit("c/client/client.yaml", "# timeout-seconds: 15", "timeout-seconds: 120");
    shell.tagma("up", "c").ok();
    try (KvClient kv = patient("c/client")) {
      IntStream.range(0, KEYS)
          .mapToObj(i -> kv.put(key(i), value(i)))
          .toList()
          .forEach(CompletableFuture::join);
      kv.put(Bytes.utf8("lease"), Bytes.EMPTY, Duration.ofMillis(1)).join();
    }
    shell.signal(2, "STOP");
    shell.tagma("backup", "b", "-c", "c/client").failed(2, "is not an admin");

    String printed;
    try (GatewayProcess gateway = GatewayProcess.redis(shell, "c/client");
        CounterLoad load = new CounterLoad(gateway)) {
      load.awaitProgress();
      printed = shell.tagma("backup", "b", "-c", "c/admin").ok();
      assertThat(load.finish().violation()).isEmpty();
    }
    shell.kill(2);
    shell.tagma("backup", "b", "-c", "c/admin").failed(2, "never written over");
    shell.tagma("down", "c").ok();
    assertThat(shell.tagma("backup", "--verify", "b").ok())
        .isEqualTo(printed)
        .contains("certified");

    String root = printed.strip().substring(printed.strip().lastIndexOf(' ') + 1);
    shell.tagma("restore", "b", "d", "--root", "0" + root).failed(1, "not the one that was given");
    restore("--root", root, "--protocol", "zyzzyva", "--witnesses", "1");
    try (KvClient kv = patient("d/client")) {
      assertThat(IntStream.range(0, KEYS).mapToObj(i -> kv.get(key(i))).toList().stream()
              .map(got -> got.join().orElseThrow()))
          .containsExactlyElementsOf(
              IntStream.range(0, KEYS).mapToObj(BackupAcceptance::value).toList());
      assertThat(kv.get(Bytes.utf8("lease")).join()).isEmpty();
    }
    assertThat(increment("d/client")).isGreaterThan(1);
    shell.tagma("admin", "-c", "d/admin", "replace-replica", "1").ok();
    assertThat(shell.run("sh", "-c", "ls -A | grep -c tagma-backup").out()).isEqualTo("0\n");
  }

  @Test
  void withAUiLostOnEveryReplicaAnyTwoFoldersGiveBackEveryAcknowledgedWrite() throws Exception {
    List<TappedTpm> chips = new ArrayList<>();
    try {
      for (int id : shell.ids()) {
        chips.add(new TappedTpm(shell, folder.resolve("tpm-" + id)));
        enrol(id, "--usig", "tpm2", "--tpm", chips.get(id).socket.toString());
      }
      shell.init("c", "--enrolments", "0.yaml,1.yaml,2.yaml");
      adoptCounters();
      shell.tagma("up", "c").ok();
      for (int sum = 1; sum <= 5; sum++) {
        assertThat(increment("c/client")).isEqualTo(sum);
      }
      shell.tagma("backup", "--offline", "b", "c").failed(2, "is running");

      for (List<Integer> losers : List.of(List.of(1, 2), List.of(0))) {
        losers.forEach(id -> chips.get(id).resetDuringEachUi());
        while (losers.stream().anyMatch(shell::isRunning)) {
          try (KvClient kv = new KvClient(
              TagmaClient.connect(folder.resolve("c/client"), Duration.ofSeconds(2)))) {
            kv.put(Bytes.utf8("other"), Bytes.EMPTY)
                .exceptionally(unanswered -> null)
                .join();
          }
        }
      }
      assertThat(shell.ids()).allMatch(id -> log(id).contains("is lost"));
      shell.tagma("down", "c").ok();
    } finally {
      for (TappedTpm chip : chips) {
        chip.close();
      }
    }

    shell.tagma("backup", "--offline", "b", "c/replica-1").failed(1, "takes 2 of their folders");
    shell
        .tagma("backup", "--offline", "b", "c/replica-1", "c/replica-1")
        .failed(2, "give each replica once");
    for (int absent : shell.ids()) {
      shell.run("rm", "-rf", "b", "d").ok();
      shell
          .tagma(
              "backup",
              "--offline",
              "b",
              "c/replica-" + (absent + 1) % 3,
              "c/replica-" + (absent + 2) % 3)
          .ok();
      shell.tagma("restore", "b", "d").failed(2, "Choose the new counters");
      restore("--usig", "daemon", "--keep-clients");
      shell.run("cp", "d/cluster.yaml", "c/client").ok();
      assertThat(increment("c/client")).isEqualTo(6);
      shell.tagma("down", "d").ok();
    }
  }

  @Test
  void anOfflineBackupGetsByWithOneStateAndLeavesOutADamagedLog() throws Exception {
    shell.use(ProtocolKind.ZYZZYVA);
    shell.init("c");
    shell.tagma("up", "c").ok();
    increment("c/client");
    shell.admin("rotate-keys").ok();
    increment("c/client");
    shell.killReplicas();
    Files.writeString(folder.resolve("c/replica-0/data/log/manifest"), "garbage");
    Files.writeString(folder.resolve("c/replica-1/data/state/CURRENT"), "garbage");
    Folders.delete(folder.resolve("c/replica-2/data/state"));

    Shell.Ran ran = shell.tagma("backup", "--offline", "b", "c");

    assertThat(ran.ok()).contains("epoch 1");
    assertThat(ran.err()).contains("c/replica-0 is left out", "only the log of c/replica-1");
    restore();
    assertThat(increment("d/client")).isEqualTo(3);
  }

  private void restore(String... options) {
    shell.watch("d");
    shell
        .tagma(Stream.concat(
                Stream.of("restore", "b", "d", "--base-port", "" + Shell.freePorts()),
                Stream.of(options))
            .toArray(String[]::new))
        .ok();
    shell.tagma("up", "d").ok();
  }

  private static Bytes key(int number) {
    return Bytes.utf8("key " + number);
  }

  private static Bytes value(int number) {
    byte[] value = new byte[number % 1_000 == 0 ? 1_900_000 : 10_000];
    new Random(number).nextBytes(value);
    return Bytes.of(value);
  }
}
