package dev.tagma.kv;

import dev.tagma.Bytes;
import dev.tagma.client.TagmaClient;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.kv.KvRequest;
import dev.tagma.internal.kv.ScanResult;
import dev.tagma.internal.kv.Step;
import dev.tagma.internal.kv.StepResults;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;

/**
 * The key-value store's operations. They are linearizable, and keep all the promises of
 * {@link TagmaClient}: they are thread-safe, take effect in the order of the calls, and may be
 * pipelined.
 *
 * <p>A key has up to 4 KiB and a value up to 2,000,000 bytes; a larger one is refused with an
 * {@link IllegalArgumentException}. Expiry follows the replicas' agreed time, not this machine's
 * clock.
 */
public final class KvClient implements AutoCloseable {
  private final TagmaClient client;

  /** Speaks to the store through a client, which {@link #close} closes. */
  public KvClient(TagmaClient client) {
    this.client = client;
  }

  /** Opens a client of the store, as {@link TagmaClient#connect(Path)} does. */
  public static KvClient connect(Path folder) {
    return new KvClient(TagmaClient.connect(folder));
  }

  /** Reads the value of a key. */
  public CompletableFuture<Optional<Bytes>> get(Bytes key) {
    return getAll(List.of(key)).thenApply(values -> values.get(0));
  }

  /** Reads the values of up to 10,000 keys at one instant. The answer may have up to 4 MiB. */
  public CompletableFuture<List<Optional<Bytes>>> getAll(List<Bytes> keys) {
    List<Step> steps = keys.stream().map(key -> Step.of(Step.Kind.GET, key, 0)).toList();
    return client
        .query(encode(new KvRequest.Steps(steps)))
        .thenApply(answer -> Decoder.decode(answer, StepResults::read).values());
  }

  /** Sets the value of a key, which then does not expire. */
  public CompletableFuture<Void> put(Bytes key, Bytes value) {
    return apply(new KvBatch().put(key, value)).thenAccept(applied -> {});
  }

  /** Sets the value of a key, which expires after a time from 1 ms to 100 years. */
  public CompletableFuture<Void> put(Bytes key, Bytes value, Duration timeToLive) {
    return apply(new KvBatch().put(key, value, timeToLive)).thenAccept(applied -> {});
  }

  /** Removes a key, and tells whether it was there. */
  public CompletableFuture<Boolean> delete(Bytes key) {
    return submit(Step.of(Step.Kind.DELETE, key, 0)).thenApply(Optional::isPresent);
  }

  /**
   * Does a {@link #put(Bytes, Bytes)} if the key has the expected value, and tells whether it had.
   */
  public CompletableFuture<Boolean> compareAndSet(Bytes key, Bytes expected, Bytes value) {
    return apply(new KvBatch().expect(key, expected).put(key, value));
  }

  /** Does a {@link #put(Bytes, Bytes)} if the key has no value, and tells whether it had none. */
  public CompletableFuture<Boolean> putIfAbsent(Bytes key, Bytes value) {
    return apply(new KvBatch().expectAbsent(key).put(key, value));
  }

  /**
   * Adds to a key's value, which is an integer in decimal text, and gives the sum. A missing key
   * counts as 0, and an expiry stays. The call fails with a
   * {@link dev.tagma.client.ServiceException} if the value or the sum is not a signed 64-bit
   * integer.
   */
  public CompletableFuture<Long> increment(Bytes key, long amount) {
    return submit(Step.of(Step.Kind.INCREMENT, key, amount))
        .thenApply(sum -> Long.parseLong(sum.orElseThrow().toUtf8()));
  }

  /** Makes a key expire after a time, and tells whether it was there. */
  public CompletableFuture<Boolean> expire(Bytes key, Duration timeToLive) {
    return submit(Step.of(Step.Kind.EXPIRE, key, Step.millis(timeToLive)))
        .thenApply(Optional::isPresent);
  }

  /** Makes a key never expire, and tells whether it was there. */
  public CompletableFuture<Boolean> persist(Bytes key) {
    return submit(Step.of(Step.Kind.EXPIRE, key, 0)).thenApply(Optional::isPresent);
  }

  /** Applies a batch, and tells whether its conditions held. */
  public CompletableFuture<Boolean> apply(KvBatch batch) {
    return submit(batch.steps()).thenApply(StepResults::applied);
  }

  /** Reads the first page of the keys that begin with a prefix. */
  public CompletableFuture<KvPage> scan(Bytes prefix, int limit) {
    return scan(prefix, prefix, limit);
  }

  /**
   * Reads a page of the keys that begin with a prefix and are not below {@code from}.
   *
   * @param limit the most entries, from 1 to 10,000. A page also ends once it has 1 MiB
   */
  public CompletableFuture<KvPage> scan(Bytes prefix, Bytes from, int limit) {
    return client.query(encode(new KvRequest.Scan(prefix, from, limit))).thenApply(answer -> {
      ScanResult page = Decoder.decode(answer, ScanResult::read);
      return new KvPage(page.entries(), page.next());
    });
  }

  @Override
  public void close() {
    client.close();
  }

  private CompletableFuture<Optional<Bytes>> submit(Step step) {
    return submit(List.of(step)).thenApply(results -> results.values().get(0));
  }

  private CompletableFuture<StepResults> submit(List<Step> steps) {
    return client
        .submit(encode(new KvRequest.Steps(steps)))
        .thenApply(result -> Decoder.decode(result, StepResults::read));
  }

  private static Bytes encode(KvRequest request) {
    return new Encoder().value(request).toBytes();
  }
}
