package dev.tagma.kv;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.Bytes;
import dev.tagma.client.ServiceException;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.kv.KvStep;
import dev.tagma.replica.LocalCluster;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Optional;
import java.util.Random;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/**
 * Tests {@link KvClient} against three replicas in this JVM. The tests share the cluster, so each
 * uses keys with a prefix of its own.
 */
class KvClientTest {
  @TempDir
  static Path folder;

  private static LocalCluster cluster;
  private static KvClient kv;

  @BeforeAll
  static void start() {
    cluster = LocalCluster.start(folder, KvService::new);
    kv = KvClient.connect(cluster.clientFolder());
  }

  @AfterAll
  static void stop() {
    kv.close();
    cluster.close();
  }

  @Test
  void aPipelineOfRandomCallsGivesWhatAMapWould() {
    Random random = new Random(1);
    NavigableMap<Bytes, Bytes> model = new TreeMap<>();
    List<CompletableFuture<?>> results = new ArrayList<>();
    List<Object> expected = new ArrayList<>();
    for (int i = 0; i < 5_000; i++) {
      Bytes key = utf8("model/" + random.nextInt(30));
      Bytes value = utf8(Integer.toString(random.nextInt(4)));
      Bytes guess = utf8(Integer.toString(random.nextInt(4)));
      switch (random.nextInt(7)) {
        case 0 -> {
          results.add(kv.put(key, value));
          model.put(key, value);
          expected.add(null);
        }
        case 1 -> {
          results.add(kv.delete(key));
          expected.add(model.remove(key) != null);
        }
        case 2 -> {
          results.add(kv.compareAndSet(key, guess, value));
          expected.add(model.replace(key, guess, value));
        }
        case 3 -> {
          results.add(kv.putIfAbsent(key, value));
          expected.add(model.putIfAbsent(key, value) == null);
        }
        case 4 -> {
          results.add(kv.increment(key, -1));
          long sum = Long.parseLong(model.getOrDefault(key, utf8("0")).toUtf8()) - 1;
          model.put(key, utf8(Long.toString(sum)));
          expected.add(sum);
        }
        case 5 -> {
          results.add(kv.scan(utf8("model/"), key, 3).thenApply(KvPage::entries));
          expected.add(model.tailMap(key).entrySet().stream()
              .limit(3)
              .map(Map.Entry::copyOf)
              .toList());
        }
        default -> {
          results.add(kv.get(key));
          expected.add(Optional.ofNullable(model.get(key)));
        }
      }
    }

    assertThat(results.stream().<Object>map(CompletableFuture::join).toList()).isEqualTo(expected);
  }

  @Test
  void aBatchIsAllOrNothing() {
    Bytes from = utf8("batch/from");
    Bytes to = utf8("batch/to");
    Bytes word = utf8("batch/word");
    assertThat(
            kv.apply(new KvBatch().put(from, utf8("10")).put(word, utf8("ten"))).join())
        .isTrue();

    assertThat(kv.apply(new KvBatch().increment(to, 3).expect(from, utf8("9"))).join())
        .isFalse();
    assertThatThrownBy(kv.apply(new KvBatch().increment(to, 3).increment(word, 1))::join)
        .cause()
        .isInstanceOf(ServiceException.class)
        .hasMessageContaining("'batch/word' is not a 64-bit integer");
    assertThat(kv.apply(new KvBatch()
                .increment(from, -3)
                .increment(to, 3)
                .expectAbsent(to)
                .delete(word))
            .join())
        .isTrue();

    assertThat(kv.getAll(List.of(from, to, word)).join())
        .containsExactly(Optional.of(utf8("7")), Optional.of(utf8("3")), Optional.empty());
  }

  @Test
  void anIncrementThatWouldOverflowChangesNothing() {
    Bytes key = utf8("overflow");
    assertThat(kv.increment(key, Long.MIN_VALUE).join()).isEqualTo(Long.MIN_VALUE);

    assertThatThrownBy(kv.increment(key, -1)::join).hasMessageContaining("would overflow");

    assertThat(kv.increment(key, Long.MAX_VALUE).join()).isEqualTo(-1);
  }

  @Test
  void pagesCoverAPrefixOnceAndInOrder() {
    List<Bytes> keys =
        IntStream.range(100, 125).mapToObj(i -> utf8("page/" + i)).toList();
    KvBatch batch = new KvBatch().put(utf8("page"), Bytes.EMPTY).put(utf8("page0"), Bytes.EMPTY);
    keys.forEach(key -> batch.put(key, Bytes.of(new byte[150_000])));
    kv.apply(batch).join();

    List<Bytes> seen = new ArrayList<>();
    List<Integer> sizes = new ArrayList<>();
    for (Optional<Bytes> from = Optional.of(Bytes.EMPTY); from.isPresent(); ) {
      KvPage page = kv.scan(utf8("page/"), from.get(), 10).join();
      page.entries().forEach(entry -> seen.add(entry.getKey()));
      sizes.add(page.entries().size());
      from = page.next();
    }

    assertThat(seen).isEqualTo(keys);
    assertThat(sizes).as("pages end at 1 MiB").containsExactly(7, 7, 7, 4);
  }

  @Test
  void theEmptyKeyAndTheLargestKeyAndValueWork() {
    Bytes key = Bytes.of(new byte[KvStep.MAX_KEY_BYTES]);
    Bytes value = KeyFolder.random(KvStep.MAX_VALUE_BYTES);

    kv.put(Bytes.EMPTY, Bytes.EMPTY).join();
    kv.put(key, value).join();

    assertThat(kv.compareAndSet(key, value, value).join()).isTrue();
    assertThat(kv.getAll(List.of(Bytes.EMPTY, key, key)).join())
        .containsExactly(Optional.of(Bytes.EMPTY), Optional.of(value), Optional.of(value));
    assertThatThrownBy(kv.getAll(List.of(key, key, key))::join)
        .hasMessageContaining("ask for fewer");
    assertThatThrownBy(() -> kv.put(key, value.concat(utf8("x"))).join())
        .isInstanceOf(IllegalArgumentException.class)
        .hasMessageContaining("limit of 2000000");
  }

  @Test
  void aKeyExpiresEvenIfTheClusterGetsNoMoreWrites() {
    kv.put(utf8("expiry/kept"), utf8("v"), Duration.ofHours(1)).join();
    kv.put(utf8("expiry/gone"), utf8("v"), Duration.ofHours(1)).join();
    assertThat(kv.persist(utf8("expiry/kept")).join()).isTrue();
    assertThat(kv.expire(utf8("expiry/gone"), Duration.ofMillis(100)).join()).isTrue();

    while (kv.get(utf8("expiry/gone")).join().isPresent()) {
      Thread.onSpinWait();
    }

    assertThat(kv.scan(utf8("expiry/"), 10).join().entries())
        .containsExactly(Map.entry(utf8("expiry/kept"), utf8("v")));
    assertThat(kv.expire(utf8("expiry/gone"), Duration.ofHours(1)).join()).isFalse();
  }

  private static Bytes utf8(String text) {
    return Bytes.utf8(text);
  }
}
