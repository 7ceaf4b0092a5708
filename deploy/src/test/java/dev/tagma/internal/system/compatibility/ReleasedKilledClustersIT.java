package dev.tagma.internal.system.compatibility;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.client.TagmaClient;
import dev.tagma.internal.system.fixture.ShellTestBase;
import dev.tagma.kv.KvClient;
import java.io.IOException;
import java.nio.file.Files;
import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * Tests that this version opens, serves and upgrades clusters that the first release left behind
 * when it got {@code kill -9} under load. No acknowledged write may be lost.
 */
@Tag("long")
class ReleasedKilledClustersIT extends ShellTestBase {
  /**
   * The value that each key must have, for every write that was acknowledged before the kill or
   * during this test.
   */
  private final Map<Bytes, Bytes> acknowledged = new HashMap<>();

  @ParameterizedTest
  @ValueSource(strings = {"minbft", "zyzzyva", "pbft"})
  void aKeyValueClusterStillHasEveryAcknowledgedWrite(String name) throws IOException {
    startKilledCluster(name);
    try (KvClient kv = connectKv("c/client")) {
      checkBeforeAndAfterUpgrade(
          key -> kv.get(key).thenApply(value -> value.orElse(Bytes.EMPTY)),
          key -> kv.put(key, key).thenApply(done -> key));
    }
  }

  @Test
  void aServiceFromAJarStillHasEveryAcknowledgedResult() throws IOException {
    startKilledCluster("jar");
    try (TagmaClient client =
        TagmaClient.connect(folder.resolve("c/client"), Duration.ofMinutes(2))) {
      checkBeforeAndAfterUpgrade(client::query, client::submit);
    }
  }

  /**
   * Unpacks the killed cluster of this name as the cluster {@code c}, reads its list of
   * acknowledged writes, and starts it.
   */
  private void startKilledCluster(String name) throws IOException {
    ReleasedSamples.KILLED.unpack(shell, folder);
    for (String line : Files.readAllLines(folder.resolve(name + ".acknowledged"))) {
      String[] write = line.split(" ", -1);
      acknowledged.put(Bytes.utf8(write[0]), Bytes.utf8(write[1]));
    }
    assertThat(acknowledged).hasSizeGreaterThan(300);
    Files.move(folder.resolve(name), folder.resolve("c"));
    shell.stopOnClose("c");
    shell.tagma("up", "c").ok();
  }

  /**
   * Checks all acknowledged writes before and after an upgrade of the execution version, and then
   * checks that the replicas' states agree.
   *
   * @param read returns the value of a key
   * @param write writes a key, and returns the value that the key then has
   */
  private void checkBeforeAndAfterUpgrade(
      Function<Bytes, CompletableFuture<Bytes>> read,
      Function<Bytes, CompletableFuture<Bytes>> write) {
    writeAndCheckAllKeys(read, write, Bytes.utf8("before the upgrade"));
    upgrade();
    writeAndCheckAllKeys(read, write, Bytes.utf8("after the upgrade"));

    awaitAgreement();
    assertThat(status()).allMatch(replica -> replica.get("differsAt").isNull());
  }

  private void writeAndCheckAllKeys(
      Function<Bytes, CompletableFuture<Bytes>> read,
      Function<Bytes, CompletableFuture<Bytes>> write,
      Bytes newKey) {
    acknowledged.put(newKey, write.apply(newKey).join());
    Map<Bytes, CompletableFuture<Bytes>> values = new HashMap<>();
    acknowledged.keySet().forEach(key -> values.put(key, read.apply(key)));
    values.forEach(
        (key, value) -> assertThat(value.join()).as(key.toUtf8()).isEqualTo(acknowledged.get(key)));
  }
}
