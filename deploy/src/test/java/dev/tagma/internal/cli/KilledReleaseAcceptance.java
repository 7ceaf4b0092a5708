package dev.tagma.internal.cli;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.client.TagmaClient;
import dev.tagma.kv.KvClient;
import java.io.IOException;
import java.nio.file.Files;
import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What the first release left at a {@code kill -9} under load opens, serves and upgrades. */
class KilledReleaseAcceptance extends ShellTestBase {
  private final Map<Bytes, Bytes> acknowledged = new HashMap<>();

  @ParameterizedTest
  @ValueSource(strings = {"minbft", "zyzzyva", "pbft"})
  void aKeyValueStoreHasEveryAcknowledgedWrite(String name) throws IOException {
    start(name);
    try (KvClient kv = patient("c/client")) {
      check(
          key -> kv.get(key).thenApply(value -> value.orElse(Bytes.EMPTY)),
          key -> kv.put(key, key).thenApply(done -> key));
    }
  }

  @Test
  void aServiceFromAJarHasEveryAcknowledgedResult() throws IOException {
    start("jar");
    try (TagmaClient client =
        TagmaClient.connect(folder.resolve("c/client"), Duration.ofMinutes(2))) {
      check(client::query, client::submit);
    }
  }

  private void start(String name) throws IOException {
    Released.KILLED.unpack(shell, folder);
    for (String line : Files.readAllLines(folder.resolve(name + ".acknowledged"))) {
      String[] write = line.split(" ", -1);
      acknowledged.put(Bytes.utf8(write[0]), Bytes.utf8(write[1]));
    }
    assertThat(acknowledged).hasSizeGreaterThan(300);
    Files.move(folder.resolve(name), folder.resolve("c"));
    shell.watch("c");
    shell.tagma("up", "c").ok();
  }

  /** Both functions take a key, and give its value. */
  private void check(
      Function<Bytes, CompletableFuture<Bytes>> read,
      Function<Bytes, CompletableFuture<Bytes>> write) {
    serve(read, write, Bytes.utf8("before the upgrade"));
    upgrade();
    serve(read, write, Bytes.utf8("after the upgrade"));

    awaitAgreement();
    assertThat(status()).allMatch(replica -> replica.get("differsAt").isNull());
  }

  private void serve(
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
