package dev.tagma.internal.replica;

import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.link.Link;
import dev.tagma.internal.protocol.Batch;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/**
 * Holds the batches that peers sent until a slot names them, asks for missing ones, and serves
 * ours.
 */
final class BatchExchange {
  /**
   * What is held for each peer. Beyond it the oldest goes, and is fetched if it is still needed.
   */
  private static final long HELD_BYTES = 24 << 20;

  private static final int BATCH_OVERHEAD_BYTES = 1024;
  private static final long SERVED_BYTES = 8 << 20;
  private static final int PATIENCE_TICKS = 6;

  private static final class Inbox {
    final Map<Digest, Batch> batches = new LinkedHashMap<>();
    long bytes;

    void add(Batch batch) {
      if (batches.putIfAbsent(batch.digest(), batch) == null) {
        bytes += cost(batch);
      }
      while (bytes > HELD_BYTES) {
        remove(batches.keySet().iterator().next());
      }
    }

    void remove(Digest digest) {
      Batch removed = batches.remove(digest);
      if (removed != null) {
        bytes -= cost(removed);
      }
    }

    private static long cost(Batch batch) {
      return batch.size() + (long) BATCH_OVERHEAD_BYTES * (1 + batch.envelopes().size() / 2);
    }
  }

  private final Ledger ledger;
  private final Outbox outbox;
  private final Journal journal;
  private final Peers peers;
  private final Map<ReplicaId, Inbox> inboxes = new TreeMap<>();

  /** Each peer gets one answer at a time, and one a tick, so that it cannot take over the disk. */
  private final Set<ReplicaId> beingServed = ConcurrentHashMap.newKeySet();

  private final Set<ReplicaId> servedThisTick = new HashSet<>();
  private @Nullable Digest firstAsked;
  private int ticksSinceAsked = PATIENCE_TICKS;

  BatchExchange(Ledger ledger, Outbox outbox, Journal journal, Peers peers) {
    this.ledger = ledger;
    this.outbox = outbox;
    this.journal = journal;
    this.peers = peers;
  }

  void offered(ReplicaId from, Batch batch) {
    inboxes.computeIfAbsent(from, unused -> new Inbox()).add(batch);
  }

  @Nullable
  Batch arrived(Digest digest) {
    for (Inbox inbox : inboxes.values()) {
      Batch batch = inbox.batches.get(digest);
      if (batch != null) {
        return batch;
      }
    }
    return null;
  }

  void forget(Digest digest) {
    inboxes.values().forEach(inbox -> inbox.remove(digest));
  }

  void tick() {
    ticksSinceAsked = Math.min(ticksSinceAsked + 1, PATIENCE_TICKS);
    servedThisTick.clear();
  }

  /** Asks a peer, unless the last question may still be answered. */
  void fetch(List<Digest> digests) {
    List<Digest> missing = digests.stream()
        .filter(digest -> arrived(digest) == null)
        .limit(PeerMessage.MAX_WANTED_BATCHES)
        .toList();
    if (missing.isEmpty()
        || ticksSinceAsked < (missing.get(0).equals(firstAsked) ? PATIENCE_TICKS : 1)) {
      return;
    }
    firstAsked = missing.get(0);
    ticksSinceAsked = 0;
    peers.askNext(new PeerMessage.WantBatches(missing).encode());
  }

  void serve(ReplicaId to, List<Digest> digests) {
    Link link = peers.link(to);
    if (link == null || !servedThisTick.add(to) || !beingServed.add(to)) {
      return;
    }
    List<Ledger.Entry> found = new ArrayList<>();
    long bytes = 0;
    for (Digest digest : digests) {
      Ledger.Entry entry = ledger.find(digest);
      if (bytes < SERVED_BYTES && entry != null && outbox.isDurable(entry.address())) {
        found.add(entry);
        bytes += entry.bytes();
      }
    }
    journal.serve(found, link, () -> beingServed.remove(to));
  }
}
