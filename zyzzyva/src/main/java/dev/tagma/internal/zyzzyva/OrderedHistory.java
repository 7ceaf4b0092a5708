package dev.tagma.internal.zyzzyva;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.cluster.CheckpointId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.crypto.Signature;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.protocol.HistorySegment;
import dev.tagma.internal.zyzzyva.Message.Order;
import java.util.Collection;
import java.util.List;
import java.util.NavigableMap;
import java.util.Optional;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/**
 * The order of one view's batches, as far as this replica knows it: the view's base, followed by
 * the slots that the primary has signed in ORDERs. It holds only digests and hashes, so it may be
 * ahead of the replica's history, which needs the batches themselves.
 */
final class OrderedHistory {
  /** How an ORDER relates to the slots that are known already. */
  enum OfferResult {
    /** The ORDER adds nothing. */
    KNOWN,
    /** The ORDER adds slots, or the missing signature for the last slot, and has been accepted. */
    EXTENDS,
    /** The ORDER starts beyond the last known slot, so the slots in between are missing. */
    LEAVES_A_HOLE,
    /** The ORDER gives a known slot a different history hash. */
    CONTRADICTS
  }

  private final long view;
  /**
   * The history hash of each slot. It has one more entry than {@code batches}, for the slot before
   * the first batch.
   */
  private final NavigableMap<Long, Digest> hashes = new TreeMap<>();

  private final NavigableMap<Long, Digest> batches = new TreeMap<>();

  /**
   * The primary's signature on the last position, or null if no ORDER for that position is known,
   * as for the view's base.
   */
  private @Nullable Signature signature;

  OrderedHistory(long view, HistorySegment known) {
    this.view = view;
    hashes.put(known.start(), known.hashAt(known.start()));
    append(known);
  }

  long end() {
    return hashes.lastKey();
  }

  Position tip() {
    return new Position(view, end(), requireNonNull(hashes.get(end())));
  }

  boolean isSigned() {
    return signature != null;
  }

  boolean passesThrough(long slot, Digest historyHash) {
    return historyHash.equals(hashes.get(slot));
  }

  /** Returns the batches after a slot, or none unless the slot has the given history hash here. */
  Collection<Digest> after(long slot, Digest historyHash) {
    return slot < end() && passesThrough(slot, historyHash)
        ? batches.tailMap(slot, false).values()
        : List.of();
  }

  /** Compares an ORDER of this view with the known slots, and accepts it if it extends them. */
  OfferResult offer(Order order) {
    HistorySegment offered = order.batches();
    long common = Math.min(offered.end(), end());
    if (offered.start() > common) {
      return OfferResult.LEAVES_A_HOLE;
    }
    if (common < hashes.firstKey()) {
      return OfferResult.KNOWN;
    }
    if (!passesThrough(common, offered.hashAt(common))) {
      return OfferResult.CONTRADICTS;
    }
    if (offered.end() < end() || (offered.end() == end() && signature != null)) {
      return OfferResult.KNOWN;
    }
    append(offered.above(common));
    signature = order.signature();
    return OfferResult.EXTENDS;
  }

  /**
   * Returns the slots above the given one as an ORDER, for a replica that lacks them. Returns
   * nothing if the primary's signature on the last position is not known.
   */
  Optional<Order> above(long slot) {
    long start = Math.min(Math.max(slot, hashes.firstKey()), end());
    return Optional.ofNullable(signature)
        .map(signed -> new Order(
            view,
            new HistorySegment(
                start,
                requireNonNull(hashes.get(start)),
                List.copyOf(batches.tailMap(start, false).values())),
            signed));
  }

  /**
   * Drops the slots up to a new stable checkpoint. If the known slots do not pass through the
   * checkpoint, all of them are dropped, and the order continues from the checkpoint.
   *
   * @param keepAbove the slots above this one are kept even if they are stable, so that a replica
   *     whose history is a little behind can still take them from here
   */
  void onStable(CheckpointId stable, long keepAbove) {
    if (passesThrough(stable.slot(), stable.history())) {
      long start = Math.min(keepAbove, stable.slot());
      hashes.headMap(start).clear();
      batches.headMap(start, true).clear();
    } else {
      hashes.clear();
      batches.clear();
      hashes.put(stable.slot(), stable.history());
      signature = null;
    }
  }

  private void append(HistorySegment segment) {
    for (long slot = segment.start() + 1; slot <= segment.end(); slot++) {
      hashes.put(slot, segment.hashAt(slot));
      batches.put(slot, segment.batchAt(slot));
    }
  }
}
