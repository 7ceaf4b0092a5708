package dev.tagma.kv;

import dev.tagma.Bytes;
import dev.tagma.client.TagmaClient;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.kv.KvRequest;
import dev.tagma.internal.kv.KvStep;
import dev.tagma.internal.kv.ScanResult;
import dev.tagma.internal.kv.StepResults;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;

/**
 * A client of the replicated key-value store. Its operations are linearizable, and have all the
 * guarantees of {@link TagmaClient}: they are thread-safe, take effect in the order of the calls,
 * and may be pipelined.
 *
 * <p>A key may have up to 4 KiB, and a value up to 2,000,000 bytes. A larger key or value is
 * refused with an {@link IllegalArgumentException}. Expiry follows the replicas' agreed time, not
 * this machine's clock.
 *
 * <p>The cluster's configuration may limit a client to some key prefixes. A call that names any
 * other key fails with a {@link dev.tagma.client.ServiceException} and has no effect, and a scan
 * returns only the client's own keys.
 */
public final class KvClient implements AutoCloseable {
  private final TagmaClient client;

  /** Wraps a client of a cluster that runs the key-value service. {@link #close} also closes it. */
  public KvClient(TagmaClient client) {
    this.client = client;
  }

  /** Opens a client of the store, as {@link TagmaClient#connect(Path)} does. */
  public static KvClient connect(Path folder) {
    return new KvClient(TagmaClient.connect(folder));
  }

  /** Reads the value of a key. */
  public CompletableFuture<Optional<Bytes>> get(Bytes key) {
    return query(
        List.of(KvStep.of(KvStep.Kind.GET, key, 0)), results -> results.values().get(0));
  }

  /** Reads the values of up to 10,000 keys atomically. The values together may have up to 4 MiB. */
  public CompletableFuture<List<Optional<Bytes>>> getAll(List<Bytes> keys) {
    List<KvStep> steps =
        keys.stream().map(key -> KvStep.of(KvStep.Kind.GET, key, 0)).toList();
    return query(steps, StepResults::values);
  }

  /** Sets the value of a key, and removes any expiry that the key had. */
  public CompletableFuture<Void> put(Bytes key, Bytes value) {
    return apply(new KvBatch().put(key, value)).thenAccept(applied -> {});
  }

  /** Sets the value of a key, and makes the key expire after a time of 1 ms to 100 years. */
  public CompletableFuture<Void> put(Bytes key, Bytes value, Duration timeToLive) {
    return apply(new KvBatch().put(key, value, timeToLive)).thenAccept(applied -> {});
  }

  /** Removes a key. The result is whether the key existed. */
  public CompletableFuture<Boolean> delete(Bytes key) {
    return submit(KvStep.of(KvStep.Kind.DELETE, key, 0)).thenApply(Optional::isPresent);
  }

  /**
   * Does a {@link #put(Bytes, Bytes)} if the key has the expected value. The result is whether the
   * put was done.
   */
  public CompletableFuture<Boolean> compareAndSet(Bytes key, Bytes expected, Bytes value) {
    return apply(new KvBatch().expect(key, expected).put(key, value));
  }

  /**
   * Does a {@link #put(Bytes, Bytes)} if the key has no value. The result is whether the put was
   * done.
   */
  public CompletableFuture<Boolean> putIfAbsent(Bytes key, Bytes value) {
    return apply(new KvBatch().expectAbsent(key).put(key, value));
  }

  /**
   * Adds to a key's value, which must be an integer in decimal text. The result is the sum. A
   * missing key counts as 0, and an existing key keeps its expiry. The call fails with a
   * {@link dev.tagma.client.ServiceException} if the value or the sum is not a signed 64-bit
   * integer.
   */
  public CompletableFuture<Long> increment(Bytes key, long amount) {
    return submit(KvStep.of(KvStep.Kind.INCREMENT, key, amount))
        .thenApply(sum -> Long.parseLong(sum.orElseThrow().toUtf8()));
  }

  /** Makes a key expire after the given time. The result is whether the key existed. */
  public CompletableFuture<Boolean> expire(Bytes key, Duration timeToLive) {
    return submit(KvStep.of(KvStep.Kind.EXPIRE, key, KvStep.timeToLiveMillis(timeToLive)))
        .thenApply(Optional::isPresent);
  }

  /** Removes a key's expiry, so that it never expires. The result is whether the key existed. */
  public CompletableFuture<Boolean> persist(Bytes key) {
    return submit(KvStep.of(KvStep.Kind.EXPIRE, key, 0)).thenApply(Optional::isPresent);
  }

  /**
   * Applies a batch atomically. The result is whether its conditions held and its writes were made.
   */
  public CompletableFuture<Boolean> apply(KvBatch batch) {
    return submit(batch.steps()).thenApply(StepResults::applied);
  }

  /** Reads the first page of the keys that begin with a prefix. */
  public CompletableFuture<KvPage> scan(Bytes prefix, int limit) {
    return scan(prefix, prefix, limit);
  }

  /**
   * Reads one page of the keys that begin with a prefix and are not below {@code from}. To get the
   * following page, pass {@link KvPage#next} as {@code from}.
   *
   * @param limit the maximum number of entries, from 1 to 10,000. A page also ends once it has 1
   *     MiB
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

  private <T> CompletableFuture<T> query(List<KvStep> steps, Function<StepResults, T> toResult) {
    return client
        .query(encode(new KvRequest.Steps(steps)))
        .thenApply(answer -> toResult.apply(Decoder.decode(answer, StepResults::read)));
  }

  private CompletableFuture<Optional<Bytes>> submit(KvStep step) {
    return submit(List.of(step)).thenApply(results -> results.values().get(0));
  }

  private CompletableFuture<StepResults> submit(List<KvStep> steps) {
    return client
        .submit(encode(new KvRequest.Steps(steps)))
        .thenApply(result -> Decoder.decode(result, StepResults::read));
  }

  private static Bytes encode(KvRequest request) {
    return new Encoder().value(request).toBytes();
  }
}
