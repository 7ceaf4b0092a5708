package dev.tagma.internal.replica.ordering;

import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.link.Link;
import dev.tagma.internal.message.VouchCertificate;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.protocol.HistorySegment;
import dev.tagma.internal.replica.history.BatchIndex;
import dev.tagma.internal.replica.history.DurabilityBarrier;
import dev.tagma.internal.replica.history.LogWriter;
import dev.tagma.internal.replica.history.SlotIndex;
import dev.tagma.internal.replica.peer.PeerMessage;
import dev.tagma.internal.replica.peer.Peers;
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
 * Exchanges batches with peers. Protocol messages name a batch only by its digest, so this class
 * keeps each received batch until the protocol gives it a slot. It also fetches missing batches,
 * and answers peers that fetch batches from this replica's log.
 */
final class BatchExchange {
  /**
   * The byte budget for the batches received from one peer. Beyond it the oldest batch is dropped,
   * and is fetched again if it is still needed.
   */
  private static final long INBOX_BYTES = 24 << 20;

  private static final int BATCH_OVERHEAD_BYTES = 1024;

  /** The memory that an entry in a vouch certificate's list takes beyond its encoding. */
  private static final int LIST_ENTRY_OVERHEAD_BYTES = 128;
  /** An answer to a peer takes no further batch once it has reached this size. */
  private static final long ANSWER_BYTES = 8 << 20;
  /**
   * Once none of a fetch's batches has arrived for this many ticks of 50 ms, the fetch is given up
   * and the next peer is asked.
   */
  private static final int FETCH_SILENCE_TICKS = 6;

  /**
   * A fetch is given up after this many ticks even if batches still arrive, so that a slow peer
   * cannot drag it out.
   */
  private static final int FETCH_TIMEOUT_TICKS = 30;

  /** The batches that one peer has sent and that are not in the log yet, oldest first. */
  static final class Inbox {
    final Map<Digest, Batch> batches = new LinkedHashMap<>();
    long bytes;

    void add(Batch batch) {
      if (batches.putIfAbsent(batch.digest(), batch) == null) {
        bytes += cost(batch);
      }
      while (bytes > INBOX_BYTES) {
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
      long cost =
          batch.size() + (long) BATCH_OVERHEAD_BYTES * (1 + batch.envelopes().size() / 2);
      for (VouchCertificate certificate : batch.certificates()) {
        cost += BATCH_OVERHEAD_BYTES
            + (long) LIST_ENTRY_OVERHEAD_BYTES * certificate.list().size();
      }
      return cost;
    }
  }

  private final SlotIndex slotIndex;
  private final DurabilityBarrier barrier;
  private final LogWriter logWriter;
  private final Peers peers;
  private final Map<ReplicaId, Inbox> inboxes = new TreeMap<>();

  /**
   * The peers whose answer is still being read from the log. Each peer gets one answer at a time,
   * and at most one a tick, so that it cannot monopolise the disk.
   */
  private final Set<ReplicaId> beingServed = ConcurrentHashMap.newKeySet();

  private final Set<ReplicaId> servedThisTick = new HashSet<>();
  /**
   * The lists of missing batches that were passed to {@link #want} since the last tick. Each list
   * is keyed by its first digest, so that a repeated list replaces itself.
   */
  private final Map<Digest, List<Digest>> wanted = new LinkedHashMap<>();

  /** The batches of the current fetch that have not arrived yet. */
  private final Set<Digest> outstanding = new HashSet<>();

  private long ticks;
  private long askedAt;
  private long answeredAt;

  BatchExchange(SlotIndex slotIndex, DurabilityBarrier barrier, LogWriter logWriter, Peers peers) {
    this.slotIndex = slotIndex;
    this.barrier = barrier;
    this.logWriter = logWriter;
    this.peers = peers;
  }

  /** Keeps a batch that a peer has sent, and whose signatures have been checked. */
  void onReceived(ReplicaId from, Batch batch) {
    if (outstanding.remove(batch.digest())) {
      answeredAt = ticks;
    }
    inboxes.computeIfAbsent(from, unused -> new Inbox()).add(batch);
  }

  @Nullable
  Batch receivedBatch(Digest digest) {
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

  /**
   * Returns where the log holds a batch for a slot. If the batch has been received but not yet
   * logged for that slot, it is logged first. Returns null if the batch is missing.
   */
  BatchIndex.@Nullable LoggedBatch findOrLog(long slot, Digest digest) {
    BatchIndex.LoggedBatch logged = slotIndex.batchIndex().find(slot, digest);
    // A Byzantine primary may have put one batch in two slots. If this slot has the batch already,
    // the received copy is left for the other slot.
    Batch batch = logged == null ? receivedBatch(digest) : null;
    if (batch == null) {
      return logged;
    }
    forget(digest);
    return slotIndex.logBatch(slot, batch, barrier);
  }

  /**
   * Returns the digests of a segment's batches after slot {@code above} that are not in the log,
   * earliest first, and no more than one fetch can ask for.
   */
  List<Digest> missing(HistorySegment segment, long above) {
    return LongStream.rangeClosed(above + 1, segment.end())
        .filter(slot -> slotIndex.batchIndex().find(slot, segment.batchAt(slot)) == null)
        .mapToObj(segment::batchAt)
        .limit(PeerMessage.MAX_WANTED_BATCHES)
        .toList();
  }

  /**
   * Notes missing batches, most urgent first, for the next tick to fetch. The caller must repeat
   * the call at each tick until the batches arrive.
   */
  void want(List<Digest> digests) {
    List<Digest> missing =
        digests.stream().filter(digest -> receivedBatch(digest) == null).toList();
    if (!missing.isEmpty()) {
      wanted.put(missing.get(0), missing);
    }
  }

  /**
   * Asks the next peer for the wanted batches, unless the previous fetch is still being answered.
   * Fetching a batch twice would mean checking all its signatures twice.
   *
   * <p>Each wanted list gets an equal part of the fetch, because any list may come from a Byzantine
   * replica and name batches that nobody has.
   */
  void tick() {
    ticks++;
    servedThisTick.clear();
    if (!wanted.isEmpty()
        && (outstanding.isEmpty()
            || ticks - answeredAt >= FETCH_SILENCE_TICKS
            || ticks - askedAt >= FETCH_TIMEOUT_TICKS)) {
      int digestsPerList = Math.max(1, PeerMessage.MAX_WANTED_BATCHES / wanted.size());
      List<List<Digest>> lists = new ArrayList<>(wanted.values());
      if (lists.size() > PeerMessage.MAX_WANTED_BATCHES) {
        // There are more lists than one fetch can hold, so rotate them, or batches that never
        // arrive could fill every fetch. The rotation is random because a fixed step could match
        // the round-robin over peers, and send a list to the same peer each time.
        Collections.rotate(lists, new SplittableRandom(ticks).nextInt(lists.size()));
      }
      List<Digest> toFetch = lists.stream()
          .flatMap(list -> list.stream().limit(digestsPerList))
          .distinct()
          .limit(PeerMessage.MAX_WANTED_BATCHES)
          .toList();
      outstanding.clear();
      outstanding.addAll(toFetch);
      askedAt = ticks;
      answeredAt = ticks;
      peers.askNext(new PeerMessage.WantBatches(toFetch));
    }
    wanted.clear();
  }

  /**
   * Sends a peer the batches that it asks for, as far as they are on this replica's disk and fit in
   * one answer of about {@link #ANSWER_BYTES}. The question is ignored if the peer has already
   * asked in this tick, or its last answer is still being read.
   */
  void serve(ReplicaId to, List<Digest> digests) {
    Link link = peers.link(to);
    if (link == null || !servedThisTick.add(to) || !beingServed.add(to)) {
      return;
    }
    List<BatchIndex.LoggedBatch> found = new ArrayList<>();
    long bytes = 0;
    for (Digest digest : digests) {
      BatchIndex.LoggedBatch item = slotIndex.batchIndex().find(digest);
      if (bytes < ANSWER_BYTES && item != null && barrier.isDurable(item.address())) {
        found.add(item);
        bytes += item.bytes();
      }
    }
    logWriter.serve(found, link, () -> beingServed.remove(to));
  }
}
