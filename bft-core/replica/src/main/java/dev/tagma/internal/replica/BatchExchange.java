package dev.tagma.internal.replica;

import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.link.Link;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.protocol.Trail;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.LongStream;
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
  /**
   * A question is given up when nothing has come of it for this long, or in any case after the
   * longer time.
   */
  private static final int QUIET_TICKS = 6;

  private static final int QUESTION_TICKS = 30;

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
  /** The lists that were wanted since the last tick, each by its first batch. */
  private final Map<Digest, List<Digest>> wanted = new LinkedHashMap<>();

  /** What has not come of the last question. */
  private final Set<Digest> asked = new HashSet<>();

  private long ticks;
  private long askedAt;
  private long answeredAt;

  BatchExchange(Ledger ledger, Outbox outbox, Journal journal, Peers peers) {
    this.ledger = ledger;
    this.outbox = outbox;
    this.journal = journal;
    this.peers = peers;
  }

  void offered(ReplicaId from, Batch batch) {
    if (asked.remove(batch.digest())) {
      answeredAt = ticks;
    }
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
    return digest.equals(Batch.NULL.digest()) ? Batch.NULL : null;
  }

  void forget(Digest digest) {
    inboxes.values().forEach(inbox -> inbox.remove(digest));
  }

  /** Returns a slot's batch from the log, where it first puts one that has arrived. */
  Shelf.@Nullable Item shelve(long slot, Digest digest) {
    Shelf.Item held = ledger.shelf().find(slot, digest);
    // A faulty primary may have put one batch in two slots, so what has arrived is left for the
    // slot that lacks it.
    Batch batch = held == null ? arrived(digest) : null;
    if (batch == null) {
      return held;
    }
    forget(digest);
    return ledger.shelve(slot, batch, outbox);
  }

  /** Returns the first batches of a trail, above a slot, that are not in the log. */
  List<Digest> missing(Trail trail, long above) {
    return LongStream.rangeClosed(above + 1, trail.end())
        .filter(slot -> ledger.shelf().find(slot, trail.batchAt(slot)) == null)
        .mapToObj(trail::batchAt)
        .limit(PeerMessage.MAX_WANTED_BATCHES)
        .toList();
  }

  /** Has batches asked for at the next tick, the most urgent first. */
  void want(List<Digest> digests) {
    List<Digest> missing =
        digests.stream().filter(digest -> arrived(digest) == null).toList();
    if (!missing.isEmpty()) {
      wanted.put(missing.get(0), missing);
    }
  }

  /**
   * Asks a peer, unless the last question is still being answered: each batch that comes twice
   * costs its signature checks twice. The lists share a question, since any may be a liar's.
   */
  void tick() {
    ticks++;
    servedThisTick.clear();
    if (!wanted.isEmpty()
        && (asked.isEmpty()
            || ticks - answeredAt >= QUIET_TICKS
            || ticks - askedAt >= QUESTION_TICKS)) {
      int share = Math.max(1, PeerMessage.MAX_WANTED_BATCHES / wanted.size());
      List<List<Digest>> lists = new ArrayList<>(wanted.values());
      if (lists.size() > PeerMessage.MAX_WANTED_BATCHES) {
        // Those that never come must not fill every question. A fixed step could fall in with the
        // turns of the peers.
        Collections.rotate(lists, new SplittableRandom(ticks).nextInt(lists.size()));
      }
      List<Digest> question = lists.stream()
          .flatMap(list -> list.stream().limit(share))
          .distinct()
          .limit(PeerMessage.MAX_WANTED_BATCHES)
          .toList();
      asked.clear();
      asked.addAll(question);
      askedAt = ticks;
      answeredAt = ticks;
      peers.askNext(new PeerMessage.WantBatches(question));
    }
    wanted.clear();
  }

  void serve(ReplicaId to, List<Digest> digests) {
    Link link = peers.link(to);
    if (link == null || !servedThisTick.add(to) || !beingServed.add(to)) {
      return;
    }
    List<Shelf.Item> found = new ArrayList<>();
    long bytes = 0;
    for (Digest digest : digests) {
      Shelf.Item item = ledger.shelf().find(digest);
      if (bytes < SERVED_BYTES && item != null && outbox.isDurable(item.address())) {
        found.add(item);
        bytes += item.bytes();
      }
    }
    journal.serve(found, link, () -> beingServed.remove(to));
  }
}
