package dev.tagma.internal.system.fault;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.internal.system.fixture.Shell;
import dev.tagma.kv.KvClient;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Assumptions;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** Tests real replicas whose state or log files are damaged, or whose disk is full. */
@Tag("long")
class DamageIT extends DamageTestBase {
  @Test
  void damagedStateIsSetAsideAndFetchedAgainAndADamagedLogStopsTheReplica() throws Exception {
    shell.init("c");
    setCheckpointSlots(4);
    shell.tagma("up", "c").ok();
    writeKeys(150);
    // At a start RocksDB flushes its own write-ahead log into a table file, which the test can then
    // damage.
    shell.tagma("down", "c").ok();
    shell.tagma("up", "c").ok();
    shell.tagma("down", "c").ok();

    Files.writeString(folder.resolve("c/replica-1/data/state/CURRENT"), "garbage");
    garble(largestFile("c/replica-2/data/state", ".sst"));
    shell.tagma("up", "c").ok();
    assertThat(countReadableKeys()).isEqualTo(keysWritten);
    awaitAgreement();

    for (int replica : List.of(1, 2)) {
      assertThat(replicaOutput(replica))
          .containsSubsequence("the stored state is damaged", "state.damaged");
      assertThat(folder.resolve("c/replica-" + replica + "/data/state.damaged")).isDirectory();
    }
    shell.kill(0);
    assertThat(countReadableKeys()).isEqualTo(keysWritten);

    garble(largestFile("c/replica-0/data/log", ".log"));
    shell
        .tagma("replica", "c/replica-0")
        .assertFailed(1, "is damaged", "tagma admin replace-replica");
  }

  @Test
  void aReplicaWithAFullDiskStopsSaysWhyAndLosesNothing() throws Exception {
    shell.init("c");
    Path data = folder.resolve("c/replica-1/data");
    Path originalData = Files.move(data, folder.resolve("data"));
    Files.createDirectory(data);
    Assumptions.assumeTrue(
        shell
                .run("mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", data.toString())
                .status()
            == 0,
        "this test must be allowed to mount a tmpfs, as root is");
    try {
      shell.run("cp", "-a", originalData + "/.", data.toString()).ok();
      shell.tagma("up", "c").ok();
      writeKeys(200);
      Shell.await(() -> !status().get(1).get("up").asBoolean());
      assertThat(replicaOutput(1)).contains("No space left on device", "make room");

      shell.run("mount", "-o", "remount,size=64m", data.toString()).ok();
      shell.tagma("up", "c").ok();
      awaitAgreement();
      shell.kill(0);

      assertThat(countReadableKeys()).isEqualTo(keysWritten);
    } finally {
      shell.killReplicas();
      shell.run("umount", "--lazy", data.toString()).ok();
    }
  }

  /**
   * Reads every key that was written, and returns how many values are as they were written. An
   * increment is sent ahead of the reads, so that the reads are ordered and every replica executes
   * them.
   */
  private long countReadableKeys() {
    try (KvClient kv = connectKv("c/client")) {
      List<CompletableFuture<Optional<Bytes>>> reads = new ArrayList<>();
      CompletableFuture<Long> write = kv.increment(Bytes.utf8("reads"), 1);
      IntStream.range(0, keysWritten).forEach(i -> reads.add(kv.get(Bytes.utf8("key " + i))));
      write.join();
      return IntStream.range(0, keysWritten)
          .filter(i -> reads.get(i).join().orElseThrow().equals(valueOf(i)))
          .count();
    }
  }
}
