package dev.tagma.internal.fs;

import dev.tagma.Bytes;
import dev.tagma.Transaction;
import dev.tagma.internal.xdr.XdrReader;
import dev.tagma.internal.xdr.XdrWriter;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;

/**
 * The results of the latest changes, so that a retransmitted call does not run twice. They are
 * replicated, and so outlive the gateway that sent the call.
 *
 * <p>A call's xid picks one of 16,384 places, each of which holds its last four results.
 */
final class RecentResults {
  /** After this long, a call that looks the same is taken to be a client's reuse of its xid. */
  static final Duration SAME_CALL_WITHIN = Duration.ofMinutes(10);

  static final int PLACES = CallId.RESULT_PLACES;
  static final int PER_PLACE = CallId.RESULTS_PER_PLACE;

  private record Kept(Bytes digest, long millis, Bytes result) {}

  private final Transaction tx;
  private final CallId id;
  private final long now;
  private final List<Kept> kept;

  RecentResults(Transaction tx, CallId id) {
    this.tx = tx;
    this.id = id;
    now = tx.time().toEpochMilli();
    kept = tx.get(key(id))
        .map(value -> new XdrReader(value)
            .list(PER_PLACE, in -> new Kept(in.opaque(), in.int64(), in.opaque())))
        .orElse(List.of());
  }

  static Bytes key(CallId id) {
    return Space.RESULT.at(id.resultPlace());
  }

  Optional<Bytes> find() {
    return kept.stream()
        .filter(each -> each.digest().equals(id.digest()))
        .filter(each -> id.isDelayed() || now - each.millis() <= SAME_CALL_WITHIN.toMillis())
        .map(Kept::result)
        .findFirst();
  }

  void add(Bytes result) {
    List<Kept> latest = Stream.concat(Stream.of(new Kept(id.digest(), now, result)), kept.stream())
        .limit(PER_PLACE)
        .toList();
    XdrWriter out = new XdrWriter().int32(latest.size());
    latest.forEach(each -> out.opaque(each.digest()).int64(each.millis()).opaque(each.result()));
    tx.put(key(id), out.toBytes());
  }
}
