package dev.tagma.internal.replica.ordering;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.replica.peer.PeerMessage;
import dev.tagma.internal.replica.peer.Peers;
import dev.tagma.internal.replica.pool.ClientQueue;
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
 * Sends and reassembles compact batches, which spare the primary from sending large envelopes to
 * every backup. A client sends such an envelope to all replicas itself. The primary's compact batch
 * names the envelope by digest, and each backup fills in its own copy. If that fails, the backup
 * fetches the whole batch like any other missing batch.
 *
 * <p>See "Other optimizations" in section 4.4 of Kotla's dissertation xBFT (2008). Tagma does this
 * only for large envelopes.
 */
final class CompactBatches {
  /**
   * The byte budget for each client's envelopes, and for each peer's incomplete compact batches.
   * Beyond it, the oldest are dropped.
   */
  private static final long HELD_BYTES = 32 << 20;

  /** The least that an envelope is charged, which bounds the number of envelopes that are held. */
  private static final int MIN_ENVELOPE_BYTES = 8 << 10;

  private static final int INCOMPLETE_PER_PEER = 64;
  /**
   * After this many ticks of 50 ms, an unused envelope or an incomplete compact batch is dropped.
   */
  private static final int HELD_TICKS = 200;

  /**
   * How many ticks a compact batch waits for a missing envelope before its sender is asked for the
   * whole batch.
   */
  private static final int MISSING_ENVELOPE_TICKS = 2;

  /**
   * After a peer asks for a batch, it is sent whole batches instead of compact ones for this many
   * ticks. If a client falsely claims to have sent its envelopes to all replicas, peers must fetch
   * each compact batch that names one. Sending whole batches limits that delay to a few batches.
   */
  private static final int SEND_WHOLE_TICKS = 100;

  /**
   * An envelope that its client has sent to all replicas, and the tick at which it arrived here.
   */
  private record ClientCopy(Envelope envelope, long tick) {}

  /** A compact batch that still lacks an envelope, and the tick at which it arrived. */
  private record Incomplete(PeerMessage.CompactBatch compact, long tick) {}

  private final List<ReplicaId> replicas;
  private final Peers peers;
  private final BiConsumer<ReplicaId, Batch> onAssembled;
  private final Map<Digest, ClientCopy> copies = new LinkedHashMap<>();
  private final Map<ClientId, Long> heldBytes = new HashMap<>();
  private final Map<ReplicaId, Deque<Incomplete>> incomplete = new TreeMap<>();
  private final Map<ReplicaId, Long> wholeUntil = new HashMap<>();
  private long ticks;

  CompactBatches(ClusterConfig cluster, Peers peers, BiConsumer<ReplicaId, Batch> onAssembled) {
    this.replicas = cluster.replicas();
    this.peers = peers;
    this.onAssembled = onAssembled;
  }

  /**
   * Sends a newly proposed batch to the other replicas, in compact form where possible.
   *
   * @param requests the batch's envelopes, in the batch's order
   */
  void broadcast(Batch batch, List<ClientQueue.QueuedEnvelope> requests) {
    List<Envelope> rest = new ArrayList<>();
    List<PeerMessage.CompactBatch.Gap> gaps = new ArrayList<>();
    for (ClientQueue.QueuedEnvelope request : requests) {
      if (request.sentToAll) {
        gaps.add(
            new PeerMessage.CompactBatch.Gap(rest.size() + gaps.size(), request.envelope.digest()));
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
                    : new PeerMessage.CompactBatch(batch.digest(), batch.withEnvelopes(rest), gaps)
                        .encode()));
      }
    }
  }

  /**
   * Records that a peer has had to ask for batches, so that it is sent whole batches for a while.
   */
  void onBatchesWantedBy(ReplicaId peer) {
    wholeUntil.put(peer, ticks + SEND_WHOLE_TICKS);
  }

  /**
   * Keeps a validly signed envelope that its client has sent to all replicas, and completes any
   * compact batch that was waiting for it.
   */
  void onClientCopy(Envelope envelope) {
    ClientId client = envelope.header().client();
    if (copies.putIfAbsent(envelope.digest(), new ClientCopy(envelope, ticks)) != null) {
      return;
    }
    heldBytes.merge(client, cost(envelope), Long::sum);
    incomplete.forEach((peer, waiting) -> waiting.removeIf(each -> assemble(peer, each.compact())));
    for (Iterator<ClientCopy> oldest = copies.values().iterator();
        heldBytes.getOrDefault(client, 0L) > HELD_BYTES; ) {
      Envelope old = oldest.next().envelope();
      if (old.header().client().equals(client)) {
        oldest.remove();
        release(old);
      }
    }
  }

  void onCompactBatch(ReplicaId peer, PeerMessage.CompactBatch compact) {
    if (!assemble(peer, compact)) {
      Deque<Incomplete> waiting = incomplete.computeIfAbsent(peer, unused -> new ArrayDeque<>());
      waiting.add(new Incomplete(compact, ticks));
      while (waiting.size() > INCOMPLETE_PER_PEER
          || waiting.stream().mapToLong(each -> each.compact().rest().size()).sum() > HELD_BYTES) {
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
          .filter(each -> each.tick() == ticks - MISSING_ENVELOPE_TICKS)
          .map(each -> each.compact().batchDigest())
          .toList();
      if (!overdue.isEmpty()) {
        peers.send(peer, new PeerMessage.WantBatches(overdue).encode());
      }
    });
    copies.values().stream()
        .takeWhile(copy -> copy.tick() < ticks - HELD_TICKS)
        .map(ClientCopy::envelope)
        .toList()
        .forEach(this::forget);
  }

  /**
   * Drops the copy of an envelope, once the envelope is in the history or has been held too long.
   * Assembling a batch does not drop copies, or a Byzantine peer could use them up with a compact
   * batch of its own.
   */
  void forget(Envelope envelope) {
    if (copies.remove(envelope.digest()) != null) {
      release(envelope);
    }
  }

  /**
   * Rebuilds the whole batch from a compact one, and passes it on. A result that exceeds the limits
   * of a batch is dropped.
   *
   * @return false if an envelope is still missing, so that the compact batch must wait
   */
  private boolean assemble(ReplicaId peer, PeerMessage.CompactBatch compact) {
    if (!compact.gaps().stream().allMatch(gap -> copies.containsKey(gap.envelope()))) {
      return false;
    }
    List<Envelope> envelopes = new ArrayList<>(compact.rest().envelopes());
    long bytes = compact.rest().envelopeBytes();
    for (PeerMessage.CompactBatch.Gap gap : compact.gaps()) {
      Envelope envelope = requireNonNull(copies.get(gap.envelope())).envelope();
      envelopes.add(Math.min(gap.index(), envelopes.size()), envelope);
      bytes += envelope.size();
    }
    if (envelopes.size() <= Limits.BATCH_ENVELOPES && bytes <= Limits.BATCH_BYTES) {
      onAssembled.accept(peer, compact.rest().withEnvelopes(envelopes));
    }
    return true;
  }

  private void release(Envelope envelope) {
    heldBytes.merge(envelope.header().client(), -cost(envelope), Long::sum);
  }

  private static long cost(Envelope envelope) {
    return Math.max(envelope.size(), MIN_ENVELOPE_BYTES);
  }
}
