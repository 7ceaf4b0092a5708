package dev.tagma.internal.bench;

import com.sun.management.OperatingSystemMXBean;
import dev.tagma.Bytes;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.state.Keyspace;
import dev.tagma.internal.state.MerkleTree;
import dev.tagma.internal.state.RocksStore;
import dev.tagma.internal.state.Store;
import dev.tagma.internal.state.Writes;
import dev.tagma.internal.util.Folders;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;
import java.util.SplittableRandom;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * Measures what a checkpoint costs for each randomly written key, on RocksDB, for several sizes of
 * the Merkle tree's buckets. Its arguments are the number of keys, and then those sizes.
 */
public final class CheckpointBench {
  private static final int VALUE_BYTES = 100;
  private static final int WRITES_PER_CHECKPOINT = 45_000;
  private static final int CHECKPOINTS = 20;

  private final Store store;
  private final int bucketWeight;
  private final SplittableRandom random = new SplittableRandom(1);
  private Digest root = MerkleTree.EMPTY_ROOT;
  private long hashNanos;
  private long storeNanos;
  private long nodeBytes;

  private CheckpointBench(Store store, int bucketWeight) {
    this.store = store;
    this.bucketWeight = bucketWeight;
  }

  public static void main(String[] arguments) throws IOException {
    int keys = arguments.length == 0 ? 1_000_000 : Integer.parseInt(arguments[0]);
    int[] sizes = arguments.length < 2
        ? new int[] {MerkleTree.BUCKET_WEIGHT}
        : Stream.of(arguments).skip(1).mapToInt(Integer::parseInt).toArray();
    System.out.println(
        "For each write: bucket size | hashing us | storing us | CPU us, compaction included | tree bytes");
    for (int size : sizes) {
      Path folder = Files.createTempDirectory("tagma-bench-");
      try (RocksStore store = new RocksStore(folder)) {
        new CheckpointBench(store, size).measure(keys);
      } finally {
        Folders.delete(folder);
      }
    }
  }

  private void measure(int keys) {
    for (int first = 0; first < keys; first += WRITES_PER_CHECKPOINT) {
      checkpoint(IntStream.range(first, Math.min(keys, first + WRITES_PER_CHECKPOINT)));
    }
    hashNanos = 0;
    storeNanos = 0;
    nodeBytes = 0;
    OperatingSystemMXBean system = ManagementFactory.getPlatformMXBean(OperatingSystemMXBean.class);
    long cpuBefore = system.getProcessCpuTime();
    for (int i = 0; i < CHECKPOINTS; i++) {
      checkpoint(random.ints(WRITES_PER_CHECKPOINT, 0, keys));
    }
    double writes = (double) CHECKPOINTS * WRITES_PER_CHECKPOINT;
    System.out.printf(
        Locale.ROOT,
        "%d | %.1f | %.1f | %.1f | %.0f%n",
        bucketWeight,
        hashNanos / writes / 1000,
        storeNanos / writes / 1000,
        (system.getProcessCpuTime() - cpuBefore) / writes / 1000,
        nodeBytes / writes);
  }

  private void checkpoint(IntStream keys) {
    Writes writes = new Writes();
    byte[] value = new byte[VALUE_BYTES];
    keys.forEach(key -> {
      random.nextBytes(value);
      writes.put(Keyspace.SERVICE.key("key:" + (100_000_000_000L + key)), Bytes.of(value));
    });
    long start = System.nanoTime();
    MerkleTree.Update update = MerkleTree.update(store, root, writes, bucketWeight);
    long hashed = System.nanoTime();
    store.write(List.of(update.nodes(), writes));
    storeNanos += System.nanoTime() - hashed;
    hashNanos += hashed - start;
    root = update.root();
    update.nodes().forEach((key, node) -> nodeBytes += node.orElse(Bytes.EMPTY).size());
  }
}
