package dev.tagma.internal.replica.checkpoint;

import static java.util.Objects.requireNonNull;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.CheckpointId;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.replica.peer.PeerMessage;
import dev.tagma.internal.state.StoredNodes;
import dev.tagma.internal.store.OrderedStore;
import dev.tagma.internal.time.Clock;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;

/**
 * The serving side of state transfers, which answers requests for pieces of stored checkpoints on a
 * stage of its own. It keeps the last few checkpoints pinned. Each peer also has a lease on the
 * checkpoint that it last asked about, which keeps that checkpoint pinned for as long as the peer
 * goes on asking.
 */
public final class StateServer {
  private static final int RECENT_CHECKPOINTS = 3;
  /** How long a lease lasts, and how long a checkpoint is kept after a later one was stored. */
  private static final long LEASE_MILLIS = 30_000;
  /** The most bytes of values in one answer, unless its first value alone is larger. */
  private static final long PART_BYTES = 2 << 20;

  /**
   * A peer's hold on the checkpoint with a state root, which lasts until a time in milliseconds.
   */
  private record Lease(Digest root, long until) {}

  private final Clock clock;
  private final Map<Digest, OrderedStore.Pinned> pinned = new LinkedHashMap<>();
  private final Deque<CheckpointId> recent = new ArrayDeque<>();
  private final Map<Principal, Lease> leases = new HashMap<>();
  private long lastStoredAt;

  /** When {@link #unpinUnused} may next have something to do, in elapsed milliseconds. */
  private volatile long unpinDueAt = Long.MAX_VALUE;

  public StateServer(Clock clock) {
    this.clock = clock;
  }

  /** Returns the last few stored checkpoints, the oldest first. */
  public List<CheckpointId> recent() {
    return List.copyOf(recent);
  }

  /**
   * Starts serving a checkpoint, and unpins the checkpoints that are neither recent nor leased.
   * This server closes {@code state} when it is no longer needed.
   */
  public void onStored(CheckpointId checkpoint, OrderedStore.Pinned state) {
    if (pinned.putIfAbsent(checkpoint.root(), state) != null) {
      state.close();
    }
    recent.add(checkpoint);
    if (recent.size() > RECENT_CHECKPOINTS) {
      recent.remove();
    }
    lastStoredAt = clock.elapsedMillis();
    unpinUnused();
  }

  /** Returns whether {@link #unpinUnused} should be called. Thread-safe. */
  public boolean isUnpinningDue() {
    return unpinDueAt != Long.MAX_VALUE && unpinDueAt <= clock.elapsedMillis();
  }

  /**
   * Unpins the checkpoints that are neither recent nor leased. An idle replica must do this too,
   * because a pinned checkpoint keeps the data that later ones have deleted on disk.
   */
  public void unpinUnused() {
    long now = clock.elapsedMillis();
    while (recent.size() > 1 && lastStoredAt + LEASE_MILLIS <= now) {
      recent.remove();
    }
    leases.values().removeIf(lease -> lease.until() < now);
    for (Digest old : List.copyOf(pinned.keySet())) {
      if (recent.stream().noneMatch(each -> each.root().equals(old))
          && leases.values().stream().noneMatch(lease -> lease.root().equals(old))) {
        requireNonNull(pinned.remove(old)).close();
      }
    }
    unpinDueAt = pinned.size() > 1 ? now + LEASE_MILLIS : Long.MAX_VALUE;
  }

  /**
   * Returns a function that looks up keys in the checkpoint with a state root. It finds nothing if
   * this replica does not have that checkpoint.
   */
  public Function<Bytes, Optional<Bytes>> entriesOf(Digest root) {
    return key -> Optional.ofNullable(pinned.get(root)).flatMap(state -> state.get(key));
  }

  /**
   * Answers with the values of the requested keys, in order, up to the first key that is absent or
   * does not fit. The answer is empty if this replica does not have the checkpoint.
   */
  public PeerMessage.StatePart answer(Principal asker, PeerMessage.WantState want) {
    List<Bytes> values = new ArrayList<>();
    OrderedStore.Pinned state = pinned.get(want.root());
    if (state != null) {
      leases.put(asker, new Lease(want.root(), clock.elapsedMillis() + LEASE_MILLIS));
      long bytes = 0;
      for (Bytes key : want.keys()) {
        Optional<Bytes> value = state.get(key).map(stored -> StoredNodes.toPiece(key, stored));
        bytes += value.orElse(Bytes.EMPTY).size();
        if (value.isEmpty() || (bytes > PART_BYTES && !values.isEmpty())) {
          break;
        }
        values.add(value.get());
      }
    }
    return new PeerMessage.StatePart(want.id(), values);
  }
}
