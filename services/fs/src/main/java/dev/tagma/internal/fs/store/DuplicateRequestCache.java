package dev.tagma.internal.fs.store;

import dev.tagma.Bytes;
import dev.tagma.Transaction;
import dev.tagma.internal.xdr.XdrReader;
import dev.tagma.internal.xdr.XdrWriter;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;

/**
 * The cached results of the latest commands, which keep a retransmitted NFS call from running
 * twice. The cache is part of the replicated state, so it outlives the gateway that sent the call.
 *
 * <p>A call's xid selects one of 16,384 buckets, each of which holds its last four results. An
 * instance gives one command access to its bucket.
 */
public final class DuplicateRequestCache {
  /**
   * How long a cached result is used. After this time, a call with the same digest counts as a new
   * call whose client has reused the xid, unless the call is marked as delayed by an outage.
   */
  public static final Duration MAX_RESULT_AGE = Duration.ofMinutes(10);

  public static final int BUCKETS = CallId.RESULT_BUCKETS;
  public static final int RESULTS_PER_BUCKET = CallId.RESULTS_PER_BUCKET;

  /** One cached result, with its call's digest and the agreed time at which the call ran. */
  private record CachedResult(Bytes digest, long millis, Bytes result) {}

  private final Transaction tx;
  private final CallId id;
  private final long now;
  /** The results in the call's bucket, newest first. */
  private final List<CachedResult> bucket;

  public DuplicateRequestCache(Transaction tx, CallId id) {
    this.tx = tx;
    this.id = id;
    now = tx.time().toEpochMilli();
    bucket = tx.get(key(id))
        .map(value -> new XdrReader(value)
            .list(RESULTS_PER_BUCKET, in -> new CachedResult(in.opaque(), in.int64(), in.opaque())))
        .orElse(List.of());
  }

  public static Bytes key(CallId id) {
    return KeyKind.RESULT.ofNumber(id.resultBucket());
  }

  /** Returns the result of an earlier run of this call, or empty if the call must run now. */
  public Optional<Bytes> find() {
    return bucket.stream()
        .filter(each -> each.digest().equals(id.digest()))
        .filter(each -> id.isDelayed() || now - each.millis() <= MAX_RESULT_AGE.toMillis())
        .map(CachedResult::result)
        .findFirst();
  }

  /** Caches this call's result, and evicts the bucket's oldest result if the bucket is full. */
  public void add(Bytes result) {
    List<CachedResult> latest = Stream.concat(
            Stream.of(new CachedResult(id.digest(), now, result)), bucket.stream())
        .limit(RESULTS_PER_BUCKET)
        .toList();
    XdrWriter out = new XdrWriter().int32(latest.size());
    latest.forEach(each -> out.opaque(each.digest()).int64(each.millis()).opaque(each.result()));
    tx.put(key(id), out.toBytes());
  }
}
