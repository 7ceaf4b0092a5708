package dev.tagma.internal.replica;

import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.protocol.Trail;
import java.util.List;
import java.util.OptionalLong;

/** Holds the histories that a view change weighs, and installs the one that it chose. */
final class Bases {
  private final Ledger ledger;
  private final Outbox outbox;
  private final BatchExchange batches;
  private final ExecutionFeed feed;

  Bases(Ledger ledger, Outbox outbox, BatchExchange batches, ExecutionFeed feed) {
    this.ledger = ledger;
    this.outbox = outbox;
    this.batches = batches;
    this.feed = feed;
  }

  /** See {@link Host#hold}. */
  OptionalLong hold(Trail trail, long stable) {
    long settled = Math.max(trail.start(), Math.max(stable, feed.committed()));
    long latest = 0;
    boolean complete = true;
    for (long slot = settled + 1; slot <= trail.end(); slot++) {
      Shelf.Item item = outbox.isBacklogged()
          ? ledger.shelf().find(slot, trail.batchAt(slot))
          : batches.shelve(slot, trail.batchAt(slot));
      complete &= item != null;
      latest = item == null ? latest : Math.max(latest, item.time());
    }
    if (!complete) {
      batches.want(batches.missing(trail, settled));
    }
    return complete ? OptionalLong.of(latest) : OptionalLong.empty();
  }

  /** See {@link Host#install}. */
  boolean install(long view, Trail base, Encodable record, long stable) {
    long slot = feed.committed();
    Trail tail = new Trail(slot, ledger.hashAt(slot), List.of());
    if (base.end() > stable || slot > stable) {
      if (slot < stable || hold(base, stable).isEmpty()) {
        return false;
      }
      if (!base.passesThrough(slot, ledger.hashAt(slot))) {
        throw ExecutionFeed.contradiction("a new view's base");
      }
      while (slot < base.end() && ledger.passesThrough(slot + 1, base.hashAt(slot + 1))) {
        slot++;
      }
      tail = base.above(slot);
    }
    ledger.rebase(view, tail, record, outbox);
    return true;
  }
}
