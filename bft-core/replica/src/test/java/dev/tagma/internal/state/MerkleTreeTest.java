package dev.tagma.internal.state;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.Bytes;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.error.FatalException;
import dev.tagma.internal.store.OrderedStore;
import dev.tagma.internal.store.RocksStore;
import dev.tagma.internal.store.StateDamageException;
import dev.tagma.internal.store.Writes;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Optional;
import java.util.Random;
import java.util.TreeMap;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class MerkleTreeTest {
  @TempDir
  Path folder;

  private RocksStore store;
  private Digest root = MerkleTree.EMPTY_ROOT;

  @BeforeEach
  void open() {
    store = new RocksStore(folder);
  }

  @AfterEach
  void close() {
    store.close();
  }

  @ParameterizedTest
  @ValueSource(ints = {1, 4, MerkleTree.BUCKET_WEIGHT})
  void theRootDependsOnTheContentAlone(int bucketWeight) {
    Random random = new Random(bucketWeight);
    NavigableMap<Bytes, Bytes> content = new TreeMap<>();
    for (int round = 0; round < 80; round++) {
      boolean shrinking = round / 20 % 2 == 1;
      Writes writes = new Writes();
      for (int i = random.nextInt(shrinking ? 900 : 200); i > 0; i--) {
        int number = random.nextInt(1500);
        boolean isLong = bucketWeight == MerkleTree.BUCKET_WEIGHT && number % 20 == 0;
        Bytes key = Bytes.utf8("key " + number + " ".repeat(isLong ? 2 * number : 0));
        Optional<Bytes> value = shrinking || random.nextInt(5) == 0
            ? Optional.empty()
            : Optional.of(Bytes.utf8("v".repeat(random.nextInt(3))));
        writes.set(key, value);
        content.compute(key, (unused, old) -> value.orElse(null));
      }

      update(writes, bucketWeight);

      assertThat(root).isEqualTo(referenceHash(content, 0, bucketWeight));
    }
    Writes rest = new Writes();
    content.keySet().forEach(rest::delete);
    update(rest, bucketWeight);
    assertThat(root).isEqualTo(MerkleTree.EMPTY_ROOT);
    try (OrderedStore.Reader reader = store.reader()) {
      assertThat(reader.scan(Bytes.EMPTY, Bytes.EMPTY)).as("nodes left behind").isExhausted();
    }
  }

  @Test
  void oneChangeInALargeTreeRewritesOnePath() {
    Writes many = new Writes();
    IntStream.range(0, 20_000).forEach(i -> many.put(Bytes.utf8("key " + i), Bytes.EMPTY));
    update(many, MerkleTree.BUCKET_WEIGHT);
    Writes one = new Writes();
    one.put(Bytes.utf8("key 7"), Bytes.utf8("changed"));

    List<Bytes> rewritten = new ArrayList<>();
    update(one, MerkleTree.BUCKET_WEIGHT).forEach((key, node) -> rewritten.add(key));

    assertThat(rewritten).hasSize(4);
  }

  @Test
  void longKeysDoNotMakeAChangeRewriteMuch() {
    Writes many = new Writes();
    IntStream.range(0, 400).forEach(i -> many.put(Bytes.utf8(i + " ".repeat(4096)), Bytes.EMPTY));
    update(many, MerkleTree.BUCKET_WEIGHT);
    Writes one = new Writes();
    one.put(Bytes.utf8("short"), Bytes.EMPTY);

    AtomicLong bytes = new AtomicLong();
    update(one, MerkleTree.BUCKET_WEIGHT)
        .forEach((key, node) -> bytes.addAndGet(node.orElse(Bytes.EMPTY).size()));

    assertThat(bytes).hasValueLessThan(2 * 4096);
  }

  @Test
  void changesAreAppendedToABucketUntilTheyOutgrowItAndSurviveARestart() {
    Bytes rootKey = StoredNodes.key(Bytes.EMPTY);
    NavigableMap<Bytes, Bytes> content = new TreeMap<>();
    List<Integer> appendedBytes = new ArrayList<>();
    for (int i = 0; i < 100; i++) {
      Writes one = new Writes();
      one.put(Bytes.utf8("key " + i % 10), Bytes.utf8("v" + i));
      one.forEach((key, value) -> content.put(key, value.orElseThrow()));
      update(one, MerkleTree.BUCKET_WEIGHT);
      if (i == 55) {
        store.close();
        store = new RocksStore(folder);
      }
      try (OrderedStore.Pinned disk = store.pin()) {
        Bytes stored = disk.get(rootKey).orElseThrow();
        Bytes encoding = StoredNodes.encoding(stored);
        assertThat(Digest.of(encoding)).isEqualTo(referenceHash(content, 0, 32));
        assertThat(stored.size()).isLessThanOrEqualTo(2 * encoding.size());
        appendedBytes.add(stored.size() - EncodedBucket.sizeAtStartOf(stored));
      }
    }

    assertThat(appendedBytes.get(55)).isPositive();
    assertThat(appendedBytes).filteredOn(bytes -> bytes == 0).hasSizeBetween(9, 15);
  }

  @Test
  void aBucketWithMalformedOrEndlessChangesIsDamage() {
    Bytes bucket = Bytes.of(TreeNode.EMPTY.encode());
    Bytes delete = Bytes.of(new LeafChange(Bytes.of(new byte[40_000]), null).encode());

    assertThat(StoredNodes.encoding(bucket.concat(delete))).isEqualTo(bucket);
    for (Bytes changes : List.of(delete.slice(0, 9), delete.concat(delete))) {
      assertThatThrownBy(() -> StoredNodes.encoding(bucket.concat(changes)))
          .isInstanceOf(StateDamageException.class);
    }
  }

  @Test
  void aNodeThatChangedOnDiskIsReportedAsDamage() {
    Writes writes = new Writes();
    writes.put(Bytes.utf8("key"), Bytes.EMPTY);
    Writes damage = new Writes();
    update(writes, 4).forEach((key, node) -> damage.put(key, Bytes.of(TreeNode.EMPTY.encode())));

    store.write(List.of(damage));

    assertThatThrownBy(() -> update(writes, 4))
        .isInstanceOf(FatalException.class)
        .hasMessageContaining("damaged");
  }

  /** A tree that was built with smaller buckets has branches where the true tree has none. */
  @Test
  void aBranchThatIsTooLightIsDamage() {
    Writes keys = new Writes();
    IntStream.range(0, 24).forEach(i -> keys.put(Bytes.utf8("key " + i), Bytes.EMPTY));
    update(keys, 1);
    Writes change = new Writes();
    change.delete(Bytes.utf8("key 0"));

    assertThatThrownBy(() -> update(change, MerkleTree.BUCKET_WEIGHT))
        .isInstanceOf(StateDamageException.class);
  }

  private Writes update(Writes writes, int bucketWeight) {
    MerkleTree.Update update = MerkleTree.update(store, root, writes.toList(), bucketWeight);
    store.writeAll(update.nodes());
    root = update.root();
    Writes nodes = new Writes();
    update.nodes().forEach(node -> nodes.set(node.key(), Optional.ofNullable(node.value())));
    return nodes;
  }

  private static int weight(Map<Bytes, Bytes> entries) {
    return entries.keySet().stream()
        .mapToInt(key -> Math.min(32, 1 + key.size() / 64))
        .sum();
  }

  /**
   * Computes the hash of a subtree directly from the documented format of the Merkle tree, without
   * using {@link MerkleTree}.
   */
  private static Digest referenceHash(
      NavigableMap<Bytes, Bytes> entries, int depth, int bucketWeight) {
    Encoder node = new Encoder();
    if (weight(entries) <= bucketWeight) {
      node.tag(0).number(entries.size());
      entries.forEach((key, value) -> node.bytes(key).value(Digest.of(value)));
      return Digest.of(node);
    }
    node.tag(1);
    for (char digit : "0123456789abcdef".toCharArray()) {
      NavigableMap<Bytes, Bytes> part = new TreeMap<>(entries);
      part.keySet().removeIf(key -> Digest.of(key).toString().charAt(depth) != digit);
      node.number(weight(part));
      if (!part.isEmpty()) {
        node.value(referenceHash(part, depth + 1, bucketWeight));
      }
    }
    return Digest.of(node);
  }
}
