package dev.tagma.internal.cli;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.kv.KvClient;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Assumptions;
import org.junit.jupiter.api.Test;

/** Real files are damaged, and a real disk fills. */
class DamageAcceptance extends DamageTestBase {
  @Test
  void damagedStateIsSetAsideAndFetchedAgainAndADamagedLogStopsTheReplica() throws Exception {
    shell.init("c");
    setCheckpointSlots(4);
    shell.tagma("up", "c").ok();
    write(150);
    // A start turns RocksDB's own log into a table file.
    shell.tagma("down", "c").ok();
    shell.tagma("up", "c").ok();
    shell.tagma("down", "c").ok();

    Files.writeString(folder.resolve("c/replica-1/data/state/CURRENT"), "garbage");
    garble(largest("c/replica-2/data/state", ".sst"));
    shell.tagma("up", "c").ok();
    assertThat(readAll()).isEqualTo(written);
    awaitAgreement();

    for (int replica : List.of(1, 2)) {
      assertThat(log(replica)).containsSubsequence("the stored state is damaged", "state.damaged");
      assertThat(folder.resolve("c/replica-" + replica + "/data/state.damaged")).isDirectory();
    }
    shell.kill(0);
    assertThat(readAll()).isEqualTo(written);

    garble(largest("c/replica-0/data/log", ".log"));
    shell.tagma("replica", "c/replica-0").failed(1, "is damaged", "tagma admin replace-replica");
  }

  @Test
  void aReplicaWithAFullDiskStopsSaysWhyAndLosesNothing() throws Exception {
    shell.init("c");
    Path data = folder.resolve("c/replica-1/data");
    Path aside = Files.move(data, folder.resolve("data"));
    Files.createDirectory(data);
    Assumptions.assumeTrue(
        shell
                .run("mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", data.toString())
                .status()
            == 0,
        "this test must be allowed to mount a tmpfs, as root is");
    try {
      shell.run("cp", "-a", aside + "/.", data.toString()).ok();
      shell.tagma("up", "c").ok();
      write(200);
      Shell.await(() -> !status().get(1).get("up").asBoolean());
      assertThat(log(1)).contains("No space left on device", "make room");

      shell.run("mount", "-o", "remount,size=64m", data.toString()).ok();
      shell.tagma("up", "c").ok();
      awaitAgreement();
      shell.kill(0);

      assertThat(readAll()).isEqualTo(written);
    } finally {
      shell.killReplicas();
      shell.run("umount", "--lazy", data.toString()).ok();
    }
  }

  /** Reads every key, and writes one, so that each replica executes the reads. */
  private long readAll() {
    try (KvClient kv = patient("c/client")) {
      List<CompletableFuture<Optional<Bytes>>> reads = new ArrayList<>();
      CompletableFuture<Long> first = kv.increment(Bytes.utf8("reads"), 1);
      IntStream.range(0, written).forEach(i -> reads.add(kv.get(Bytes.utf8("key " + i))));
      first.join();
      return reads.stream()
          .filter(read -> read.join().orElseThrow().size() == VALUE.size())
          .count();
    }
  }
}
