package dev.tagma.internal.replica;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.protocol.Snapshot;
import dev.tagma.internal.util.Warnings;
import java.util.HashSet;
import java.util.List;
import java.util.NavigableMap;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;

/**
 * Brings a replica's history up to a stable checkpoint, when the protocol's messages for those
 * slots are gone. Any peer may list the batches: the list counts only if it hashes to the
 * checkpoint's history.
 */
final class CatchUp {
  private static final int PATIENCE_TICKS = 6;
  private static final int WARN_TICKS = 200;

  private final Ledger ledger;
  private final Peers peers;
  private final BatchExchange batches;
  private final Warnings warnings;

  /** Stable checkpoints that the history has not reached. */
  private final NavigableMap<Long, Snapshot> ahead = new TreeMap<>();

  /** The batches of slots that are known to be final. */
  private final NavigableMap<Long, Digest> certified = new TreeMap<>();

  /** Listing and checking slots is costly, so each peer may have each done once a tick. */
  private final Set<ReplicaId> served = new HashSet<>();

  private final Set<ReplicaId> heard = new HashSet<>();
  private long endAtLastTick;
  private int stalledTicks;

  CatchUp(Ledger ledger, Peers peers, BatchExchange batches, Warnings warnings) {
    this.ledger = ledger;
    this.peers = peers;
    this.batches = batches;
    this.warnings = warnings;
  }

  void add(Snapshot stable) {
    ahead.put(stable.slot(), stable);
    ahead.headMap(stable.slot() - PeerMessage.MAX_HISTORY_SLOTS).clear();
  }

  /** Removes and returns the lowest stable checkpoint that the history has reached. */
  @Nullable
  Snapshot pollReached() {
    return ahead.isEmpty() || ahead.firstKey() > ledger.end()
        ? null
        : requireNonNull(ahead.pollFirstEntry()).getValue();
  }

  /** Returns the batch that is known to be final in the next slot, if it has arrived. */
  @Nullable
  Batch next() {
    certified.headMap(ledger.end(), true).clear();
    Digest digest = certified.get(ledger.end() + 1);
    return digest == null ? null : batches.arrived(digest);
  }

  void tick() {
    served.clear();
    heard.clear();
    stalledTicks = ahead.isEmpty() || ledger.end() > endAtLastTick ? 0 : stalledTicks + 1;
    endAtLastTick = ledger.end();
    if (!certified.isEmpty()) {
      batches.fetch(
          certified.values().stream().limit(PeerMessage.MAX_WANTED_BATCHES).toList());
    } else if (stalledTicks % PATIENCE_TICKS == 1) {
      Long target = ahead.floorKey(ledger.end() + PeerMessage.MAX_HISTORY_SLOTS);
      if (target != null && target > ledger.end()) {
        peers.askNext(
            new PeerMessage.WantHistory(ledger.end(), (int) (target - ledger.end())).encode());
      }
    }
    if (stalledTicks % WARN_TICKS == WARN_TICKS - 1) {
      warnings.warn(
          "this replica is at slot %s and the cluster is past slot %s, but no peer supplies the slots between"
              .formatted(ledger.end(), ahead.lastKey()));
    }
  }

  void serve(ReplicaId to, PeerMessage.WantHistory want) {
    long last = want.after() + want.slots();
    if (ledger.reaches(want.after()) && ledger.reaches(last) && served.add(to)) {
      List<Digest> digests = LongStream.rangeClosed(want.after() + 1, last)
          .mapToObj(ledger::batchAt)
          .toList();
      peers.send(to, new PeerMessage.HistoryPart(want.after(), digests).encode());
    }
  }

  void receive(ReplicaId from, PeerMessage.HistoryPart part) {
    Snapshot target = ahead.get(part.after() + part.batches().size());
    if (target == null || !ledger.reaches(part.after()) || !heard.add(from)) {
      return;
    }
    Digest history = ledger.hashAt(part.after());
    for (Digest batch : part.batches()) {
      history = Position.extend(history, batch);
    }
    if (history.equals(target.history())) {
      long slot = part.after();
      for (Digest batch : part.batches()) {
        certified.put(++slot, batch);
      }
    }
  }
}
