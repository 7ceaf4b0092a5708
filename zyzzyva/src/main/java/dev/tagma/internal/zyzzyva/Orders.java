package dev.tagma.internal.zyzzyva;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.cluster.Snapshot;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.crypto.Signature;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.protocol.Trail;
import dev.tagma.internal.zyzzyva.Message.Order;
import java.util.Collection;
import java.util.List;
import java.util.NavigableMap;
import java.util.Optional;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/**
 * One view's log as far as this replica knows it: the base, and then what the primary has signed.
 * It may be ahead of the history, which needs the batches too.
 */
final class Orders {
  /** What an ORDER is to the log. */
  enum Fit {
    KNOWN,
    EXTENDS,
    LEAVES_A_HOLE,
    CONTRADICTS
  }

  private final long view;
  private final NavigableMap<Long, Digest> hashes = new TreeMap<>();
  private final NavigableMap<Long, Digest> batches = new TreeMap<>();

  /** The primary's, of the last position. There is none for the base. */
  private @Nullable Signature signature;

  Orders(long view, Trail known) {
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

  boolean passesThrough(long slot, Digest history) {
    return history.equals(hashes.get(slot));
  }

  /** Returns the batches that follow a history, which are none unless it lies on this log. */
  Collection<Digest> after(long slot, Digest history) {
    return slot < end() && passesThrough(slot, history)
        ? batches.tailMap(slot, false).values()
        : List.of();
  }

  /** Takes an ORDER of this view, if it extends the log. */
  Fit offer(Order order) {
    Trail offered = order.batches();
    long common = Math.min(offered.end(), end());
    if (offered.start() > common) {
      return Fit.LEAVES_A_HOLE;
    }
    if (common < hashes.firstKey()) {
      return Fit.KNOWN;
    }
    if (!passesThrough(common, offered.hashAt(common))) {
      return Fit.CONTRADICTS;
    }
    if (offered.end() < end() || (offered.end() == end() && signature != null)) {
      return Fit.KNOWN;
    }
    append(offered.above(common));
    signature = order.signature();
    return Fit.EXTENDS;
  }

  /** Returns the log above a slot as an ORDER, for a replica that lacks it. */
  Optional<Order> above(long slot) {
    long start = Math.min(Math.max(slot, hashes.firstKey()), end());
    return Optional.ofNullable(signature)
        .map(signed -> new Order(
            view,
            new Trail(
                start,
                requireNonNull(hashes.get(start)),
                List.copyOf(batches.tailMap(start, false).values())),
            signed));
  }

  /**
   * Forgets the slots up to one that is stable, or goes on from the checkpoint if the log does not
   * lead there.
   *
   * @param needed the history's end. A replica that is a little behind still takes the slots after
   *     it from here
   */
  void onStable(Snapshot stable, long needed) {
    if (passesThrough(stable.slot(), stable.history())) {
      long start = Math.min(needed, stable.slot());
      hashes.headMap(start).clear();
      batches.headMap(start, true).clear();
    } else {
      hashes.clear();
      batches.clear();
      hashes.put(stable.slot(), stable.history());
      signature = null;
    }
  }

  private void append(Trail trail) {
    for (long slot = trail.start() + 1; slot <= trail.end(); slot++) {
      hashes.put(slot, trail.hashAt(slot));
      batches.put(slot, trail.batchAt(slot));
    }
  }
}
