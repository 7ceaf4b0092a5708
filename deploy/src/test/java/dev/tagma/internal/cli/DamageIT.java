package dev.tagma.internal.cli;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.internal.state.Keyspace;
import dev.tagma.internal.state.RocksStore;
import dev.tagma.internal.state.Store;
import dev.tagma.internal.state.Writes;
import dev.tagma.internal.util.Folders;
import dev.tagma.kv.KvClient;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Assumptions;
import org.junit.jupiter.api.Test;

/** Real files are damaged, and a real disk fills. */
class DamageIT extends ShellTestBase {
  private static final Bytes VALUE = Bytes.of(new byte[10_000]);

  private int written;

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
  void aScrubFindsWhatNobodyReadsAndOnlyThatIsFetched() throws Exception {
    shell.init("c");
    shell.tagma("up", "c").ok();
    write(150);
    // No log of the new epoch leads to these values, so they cannot be made by a replay.
    shell.admin("reconfigure", "--protocol", "minzyzzyva").ok();
    awaitAgreement();
    shell.tagma("down", "c").ok();
    try (RocksStore store = new RocksStore(folder.resolve("c/replica-1/data/state"));
        Store.Reader reader = store.reader()) {
      Bytes service = Keyspace.SERVICE.key("");
      Writes forged = new Writes();
      forged.put(reader.scan(service, service).next().getKey(), VALUE);
      forged.put(Bytes.utf8("junk"), VALUE);
      store.write(List.of(forged));
    }
    new RocksStore(folder.resolve("c/replica-2/data/state")).close();
    garble(largest("c/replica-2/data/state", ".sst"));
    for (int replica : List.of(1, 2)) {
      Files.delete(folder.resolve("c/replica-" + replica + "/data/scrubbed"));
    }

    shell.tagma("up", "c").ok();

    for (int replica : List.of(1, 2)) {
      Shell.await(() -> Files.exists(folder.resolve("c/replica-" + replica + "/data/scrubbed")));
      Matcher fetched = Pattern.compile(
              "(?s)is damaged.*fetched the state of slot \\d+, in (\\d+) bytes")
          .matcher(log(replica));
      assertThat(fetched.find()).as(log(replica)).isTrue();
      assertThat(Long.parseLong(fetched.group(1))).isBetween(10_000L, 150_000L);
    }
    assertThat(log(1)).contains("disagrees with 2 of its entries").doesNotContain("state.damaged");
    assertThat(log(2)).contains("state.damaged");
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

  private void write(int count) {
    try (KvClient kv = KvClient.connect(folder.resolve("c/client"))) {
      for (int i = 0; i < count; i++) {
        byte[] value = VALUE.toByteArray();
        new Random(written).nextBytes(value);
        kv.put(Bytes.utf8("key " + written++), Bytes.of(value)).join();
      }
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

  private Path largest(String directory, String suffix) throws IOException {
    return Folders.list(folder.resolve(directory)).stream()
        .filter(file -> file.toString().endsWith(suffix))
        .max(Comparator.comparingLong(file -> file.toFile().length()))
        .orElseThrow();
  }

  private static void garble(Path file) throws IOException {
    byte[] bytes = Files.readAllBytes(file);
    Arrays.fill(bytes, bytes.length / 2, bytes.length / 2 + 30_000, (byte) 7);
    Files.write(file, bytes);
  }
}
