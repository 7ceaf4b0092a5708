package dev.tagma.internal.replica;

import static java.util.Objects.requireNonNull;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.cluster.Snapshot;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.state.Store;
import dev.tagma.internal.util.Clock;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/**
 * Serves pieces of stored checkpoints, on a stage of its own. The last few are pinned, and each
 * peer may keep one older one pinned for as long as it goes on asking about it.
 */
final class StateServer {
  private static final int RECENT_CHECKPOINTS = 3;
  private static final long LEASE_MILLIS = 30_000;
  private static final long PART_BYTES = 2 << 20;

  private record Lease(Digest root, long until) {}

  private final Clock clock;
  private final Map<Digest, Store.Pinned> pinned = new LinkedHashMap<>();
  private final Deque<Snapshot> recent = new ArrayDeque<>();
  private final Map<Principal, Lease> leases = new HashMap<>();

  StateServer(Clock clock) {
    this.clock = clock;
  }

  /** Returns the last few checkpoints. */
  List<Snapshot> recent() {
    return List.copyOf(recent);
  }

  void onStored(Snapshot checkpoint, Store.Pinned state) {
    if (pinned.putIfAbsent(checkpoint.root(), state) != null) {
      state.close();
    }
    recent.add(checkpoint);
    if (recent.size() > RECENT_CHECKPOINTS) {
      recent.remove();
    }
    // A pin costs disk only as the store changes, so this is often enough to let them go.
    leases.values().removeIf(lease -> lease.until() < clock.elapsedMillis());
    for (Digest old : List.copyOf(pinned.keySet())) {
      if (recent.stream().noneMatch(each -> each.root().equals(old))
          && leases.values().stream().noneMatch(lease -> lease.root().equals(old))) {
        requireNonNull(pinned.remove(old)).close();
      }
    }
  }

  /** Answers with the values of the first keys, or with none if the checkpoint is not held. */
  PeerMessage.StatePart answer(Principal asker, PeerMessage.WantState want) {
    List<Bytes> values = new ArrayList<>();
    Store.Pinned state = pinned.get(want.root());
    if (state != null) {
      leases.put(asker, new Lease(want.root(), clock.elapsedMillis() + LEASE_MILLIS));
      long bytes = 0;
      for (Bytes key : want.keys()) {
        Optional<Bytes> value = state.get(key);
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
