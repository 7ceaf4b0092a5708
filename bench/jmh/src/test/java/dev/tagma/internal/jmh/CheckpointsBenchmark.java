package dev.tagma.internal.jmh;

import dev.tagma.Bytes;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.state.MerkleTree;
import dev.tagma.internal.store.Keyspace;
import dev.tagma.internal.store.RocksStore;
import dev.tagma.internal.store.StoreWrite;
import dev.tagma.internal.store.WriteSequence;
import dev.tagma.internal.store.Writes;
import java.util.List;
import java.util.SplittableRandom;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Level;
import org.openjdk.jmh.annotations.Measurement;
import org.openjdk.jmh.annotations.OperationsPerInvocation;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.Warmup;

/**
 * A benchmark of the time to hash and store a checkpoint, per random write, in a state of a million
 * keys.
 */
@Warmup(iterations = 2, time = 3)
@Measurement(iterations = 5, time = 3)
public class CheckpointsBenchmark extends ClusterFolderBenchmark {
  private static final int KEYS = 1_000_000;
  private static final int VALUE_BYTES = 100;
  private static final int WRITES = 45_000;

  @Param({"8", "32", "256"})
  public int bucketWeight;

  private final SplittableRandom random = new SplittableRandom(1);
  private RocksStore store;
  private Digest root = MerkleTree.EMPTY_ROOT;
  private Writes writes;

  @Override
  List<AutoCloseable> open() {
    store = new RocksStore(folder.resolve("state"));
    for (int first = 0; first < KEYS; first += WRITES) {
      writes = writes(IntStream.range(first, Math.min(KEYS, first + WRITES)));
      hashAndStore();
    }
    return List.of(store);
  }

  @Setup(Level.Invocation)
  public void drawRandomWrites() {
    writes = writes(random.ints(WRITES, 0, KEYS));
  }

  @Benchmark
  @OperationsPerInvocation(WRITES)
  public void hashAndStore() {
    List<StoreWrite> entries = writes.toList();
    MerkleTree.Update update = MerkleTree.update(store, root, entries, bucketWeight);
    store.writeAll(Stream.concat(update.nodes().stream(), entries.stream()).toList());
    root = update.root();
  }

  private Writes writes(IntStream keys) {
    Writes drawn = new WriteSequence().latest();
    byte[] value = new byte[VALUE_BYTES];
    keys.forEach(key -> {
      random.nextBytes(value);
      drawn.put(Keyspace.SERVICE.key("key:" + (100_000_000_000L + key)), Bytes.of(value));
    });
    return drawn;
  }
}
