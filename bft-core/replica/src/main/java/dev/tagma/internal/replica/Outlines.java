package dev.tagma.internal.replica;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.protocol.Batch;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashMap;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.BiConsumer;

/**
 * Spares the primary the sending of large envelopes. Their clients send them to every replica, the
 * primary names them by digest, and each backup puts the batch together. Whatever fails here, the
 * batch is fetched whole like any missing one.
 */
final class Outlines {
  /**
   * What is held of each client's envelopes, and of each peer's outlines. Beyond it the oldest go.
   */
  private static final long HELD_BYTES = 32 << 20;

  /** The least that an envelope or an outline counts for, which bounds their number. */
  private static final int LEAST_BYTES = 8 << 10;

  private static final int OUTLINES_PER_PEER = 64;
  private static final int HELD_TICKS = 200;

  /** After this long, a missing envelope is taken not to be on its way. */
  private static final int PATIENCE_TICKS = 2;

  /**
   * A peer that had to ask for batches gets whole ones for this long, so a client that lies about
   * sharing stalls few.
   */
  private static final int WHOLE_TICKS = 100;

  private record Copy(Envelope envelope, long tick) {}

  private record Incomplete(PeerMessage.Outline outline, long tick) {}

  private final List<ReplicaId> replicas;
  private final Peers peers;
  private final BiConsumer<ReplicaId, Batch> arrivals;
  private final Map<Digest, Copy> copies = new LinkedHashMap<>();
  private final Map<ClientId, Long> heldBytes = new HashMap<>();
  private final Map<ReplicaId, Deque<Incomplete>> incomplete = new TreeMap<>();
  private final Map<ReplicaId, Long> wholeUntil = new HashMap<>();
  private long ticks;

  Outlines(Cluster cluster, Peers peers, BiConsumer<ReplicaId, Batch> arrivals) {
    this.replicas = cluster.replicas();
    this.peers = peers;
    this.arrivals = arrivals;
  }

  /** Sends the other replicas a new batch, whose envelopes are these. */
  void spread(Batch batch, List<ClientQueue.Request> requests) {
    List<Envelope> rest = new ArrayList<>();
    List<PeerMessage.Outline.Gap> gaps = new ArrayList<>();
    for (ClientQueue.Request request : requests) {
      if (request.shared) {
        gaps.add(new PeerMessage.Outline.Gap(rest.size() + gaps.size(), request.envelope.digest()));
      } else {
        rest.add(request.envelope);
      }
    }
    Map<Boolean, byte[]> encoded = new HashMap<>();
    for (ReplicaId peer : replicas) {
      if (peers.link(peer) != null) {
        peers.send(
            peer,
            encoded.computeIfAbsent(
                gaps.isEmpty() || wholeUntil.containsKey(peer),
                whole -> whole
                    ? new PeerMessage.Offer(batch).encode()
                    : new PeerMessage.Outline(
                            batch.digest(), new Batch(batch.time(), batch.seed(), rest), gaps)
                        .encode()));
      }
    }
  }

  void onAskedBy(ReplicaId peer) {
    wholeUntil.put(peer, ticks + WHOLE_TICKS);
  }

  /** Takes an envelope whose signature is good. */
  void onCopy(Envelope envelope) {
    ClientId client = envelope.header().client();
    if (copies.putIfAbsent(envelope.digest(), new Copy(envelope, ticks)) != null) {
      return;
    }
    heldBytes.merge(client, cost(envelope), Long::sum);
    incomplete.forEach((peer, waiting) -> waiting.removeIf(each -> assemble(peer, each.outline())));
    for (Iterator<Copy> oldest = copies.values().iterator();
        heldBytes.getOrDefault(client, 0L) > HELD_BYTES; ) {
      Envelope old = oldest.next().envelope();
      if (old.header().client().equals(client)) {
        oldest.remove();
        release(old);
      }
    }
  }

  void onOutline(ReplicaId peer, PeerMessage.Outline outline) {
    if (!assemble(peer, outline)) {
      Deque<Incomplete> waiting = incomplete.computeIfAbsent(peer, unused -> new ArrayDeque<>());
      waiting.add(new Incomplete(outline, ticks));
      while (waiting.size() > OUTLINES_PER_PEER
          || waiting.stream().mapToLong(each -> each.outline().rest().size()).sum() > HELD_BYTES) {
        waiting.remove();
      }
    }
  }

  void tick() {
    ticks++;
    wholeUntil.values().removeIf(until -> until < ticks);
    incomplete
        .values()
        .forEach(waiting -> waiting.removeIf(each -> each.tick() < ticks - HELD_TICKS));
    incomplete.forEach((peer, waiting) -> {
      List<Digest> overdue = waiting.stream()
          .filter(each -> each.tick() == ticks - PATIENCE_TICKS)
          .map(each -> each.outline().whole())
          .toList();
      if (!overdue.isEmpty()) {
        peers.send(peer, new PeerMessage.WantBatches(overdue).encode());
      }
    });
    copies.values().stream()
        .takeWhile(copy -> copy.tick() < ticks - HELD_TICKS)
        .map(Copy::envelope)
        .toList()
        .forEach(this::forget);
  }

  /**
   * Drops the copy of an envelope that is in the history. Until then it stays, whatever a faulty
   * peer outlines.
   */
  void forget(Envelope envelope) {
    if (copies.remove(envelope.digest()) != null) {
      release(envelope);
    }
  }

  /** Returns false if an envelope is missing. An outline that gives no valid batch is dropped. */
  private boolean assemble(ReplicaId peer, PeerMessage.Outline outline) {
    if (!outline.gaps().stream().allMatch(gap -> copies.containsKey(gap.envelope()))) {
      return false;
    }
    List<Envelope> envelopes = new ArrayList<>(outline.rest().envelopes());
    long bytes = outline.rest().size();
    for (PeerMessage.Outline.Gap gap : outline.gaps()) {
      Envelope envelope = requireNonNull(copies.get(gap.envelope())).envelope();
      envelopes.add(Math.min(gap.index(), envelopes.size()), envelope);
      bytes += envelope.size();
    }
    if (envelopes.size() <= Limits.BATCH_ENVELOPES && bytes <= Limits.BATCH_BYTES) {
      arrivals.accept(peer, new Batch(outline.rest().time(), outline.rest().seed(), envelopes));
    }
    return true;
  }

  private void release(Envelope envelope) {
    heldBytes.merge(envelope.header().client(), -cost(envelope), Long::sum);
  }

  private static long cost(Envelope envelope) {
    return Math.max(envelope.size(), LEAST_BYTES);
  }
}
