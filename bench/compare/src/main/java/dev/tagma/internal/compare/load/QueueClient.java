package dev.tagma.internal.compare.load;

import dev.tagma.Bytes;
import dev.tagma.internal.bench.CallRun;
import dev.tagma.kv.KvClient;
import java.nio.file.Path;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;

/**
 * A queue of constant length in the key-value store. One operation inserts an item at the tail,
 * finds the head by a scan from the start of the queue's keys, and deletes the head.
 *
 * <p>A client's calls take effect in their order, so it knows which key the scan must find. It can
 * therefore pipeline the operations, and check each scan.
 */
final class QueueClient implements CallRun.Client {
  private final KvClient client;
  private final String prefix;
  private final int length;
  private long head;

  private QueueClient(KvClient client, String prefix, int length) {
    this.client = client;
    this.prefix = prefix;
    this.length = length;
  }

  /** Connects, and fills the queue. */
  static QueueClient connect(String folder, String prefix, int length) {
    QueueClient queue = new QueueClient(KvClient.connect(Path.of(folder)), prefix, length);
    IntStream.range(0, length).mapToObj(queue::insert).toList().forEach(CompletableFuture::join);
    return queue;
  }

  @Override
  public synchronized CompletableFuture<?> call() {
    Bytes headKey = key(head);
    CompletableFuture<?> inserted = insert(length + head++);
    CompletableFuture<?> found = client.scan(Bytes.utf8(prefix), 1).thenAccept(page -> {
      if (page.entries().isEmpty() || !page.entries().get(0).getKey().equals(headKey)) {
        throw new IllegalStateException("the head of the queue is not " + headKey.toUtf8());
      }
    });
    return CompletableFuture.allOf(inserted, found, client.delete(headKey));
  }

  private CompletableFuture<?> insert(long item) {
    return client.put(key(item), Bytes.of(Writes.randomValue()));
  }

  private Bytes key(long item) {
    return Bytes.utf8(prefix + Bytes.of(Writes.key(item)).toUtf8());
  }
}
