package dev.tagma.internal.bench;

import dev.tagma.Bytes;
import dev.tagma.client.TagmaClient;
import dev.tagma.internal.error.FatalException;
import dev.tagma.kv.KvClient;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ThreadLocalRandom;
import java.util.function.LongFunction;
import site.ycsb.Utils;
import site.ycsb.generator.ScrambledZipfianGenerator;

/**
 * The core workloads A, B and C of the Yahoo! Cloud Serving Benchmark (YCSB), on the key-value
 * service. Keys are chosen by YCSB's own Zipfian generator. A record is a single value, and an
 * update replaces the whole value.
 */
public final class YcsbWorkload implements Workload {
  public static final int RECORD_BYTES = 1_000;

  /** The most writes that are outstanding while the records are loaded or deleted. */
  private static final int MAX_OUTSTANDING_LOADS = 4_096;

  /** A YCSB core workload, defined by its percentage of reads. All other calls are updates. */
  public enum Mix {
    A(50),
    B(95),
    C(100);

    private final int readPercent;

    Mix(int readPercent) {
      this.readPercent = readPercent;
    }
  }

  private final Mix mix;
  private final int records;
  private final String keyPrefix;
  private final ScrambledZipfianGenerator recordChooser;

  public YcsbWorkload(Mix mix, int records, String keyPrefix) {
    this.keyPrefix = keyPrefix;
    this.mix = mix;
    this.records = records;
    recordChooser = new ScrambledZipfianGenerator(records);
  }

  @Override
  public void prepare(TagmaClient client) {
    forEachRecord(record -> update(client, record));
  }

  @Override
  public void cleanUp(TagmaClient client) {
    forEachRecord(record -> new KvClient(client).delete(key(record)));
  }

  private void forEachRecord(LongFunction<CompletableFuture<?>> write) {
    Deque<CompletableFuture<?>> outstanding = new ArrayDeque<>();
    for (int record = 0; record < records; record++) {
      outstanding.add(write.apply(record));
      if (outstanding.size() == MAX_OUTSTANDING_LOADS) {
        outstanding.remove().join();
      }
    }
    outstanding.forEach(CompletableFuture::join);
  }

  @Override
  public CompletableFuture<?> call(TagmaClient client) {
    long record = recordChooser.nextValue();
    return ThreadLocalRandom.current().nextInt(100) < mix.readPercent
        ? read(client, record)
        : update(client, record);
  }

  private CompletableFuture<?> read(TagmaClient client, long record) {
    return new KvClient(client).get(key(record)).thenAccept(value -> {
      if (value.orElse(Bytes.EMPTY).size() != RECORD_BYTES) {
        throw new FatalException("the record " + key(record) + " is missing");
      }
    });
  }

  private CompletableFuture<?> update(TagmaClient client, long record) {
    byte[] value = new byte[RECORD_BYTES];
    ThreadLocalRandom.current().nextBytes(value);
    return new KvClient(client).put(key(record), Bytes.of(value));
  }

  private Bytes key(long record) {
    return Bytes.utf8(keyPrefix + "user" + Utils.hash(record));
  }
}
