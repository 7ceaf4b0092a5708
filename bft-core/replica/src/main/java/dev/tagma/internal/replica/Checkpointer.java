package dev.tagma.internal.replica;

import dev.tagma.internal.message.Position;
import dev.tagma.internal.protocol.Snapshot;
import dev.tagma.internal.stage.Halt;
import dev.tagma.internal.state.StoredState;
import dev.tagma.internal.state.Writes;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.NavigableMap;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/**
 * The checkpoint stage: it computes a checkpoint's root, waits until that slot is stable, and
 * writes the state to the store. It works on one checkpoint at a time, so the tree is always the
 * store's.
 */
final class Checkpointer {
  /** The stages that follow. */
  interface Downstream {
    void hashed(Snapshot checkpoint);

    void stored(Snapshot checkpoint);
  }

  private record Frozen(Position position, Writes writes) {}

  private final StoredState state;
  private final Downstream downstream;
  private final Deque<Frozen> frozen = new ArrayDeque<>();

  /** The stable checkpoints above the stored one that this replica has heard of. */
  private final NavigableMap<Long, Snapshot> stable = new TreeMap<>();

  private StoredState.@Nullable Next hashed;

  Checkpointer(StoredState state, Downstream downstream) {
    this.state = state;
    this.downstream = downstream;
  }

  void onFrozen(Position position, Writes writes) {
    frozen.add(new Frozen(position, writes));
    work();
  }

  void onStable(Snapshot checkpoint) {
    stable.put(checkpoint.slot(), checkpoint);
    work();
  }

  private void work() {
    while (hashed != null || !frozen.isEmpty()) {
      if (hashed == null) {
        Frozen next = frozen.remove();
        hashed = state.prepare(next.position().slot(), next.position().history(), next.writes());
        downstream.hashed(hashed.snapshot());
      }
      Snapshot own = hashed.snapshot();
      // A later stable checkpoint also makes this one final, though it cannot vouch for its root.
      if (stable.ceilingKey(own.slot()) == null) {
        return;
      }
      checkAgreement(own);
      state.store(hashed);
      hashed = null;
      stable.headMap(own.slot(), true).clear();
      downstream.stored(own);
    }
  }

  private void checkAgreement(Snapshot own) {
    // A service that writes other amounts here than elsewhere also moves the checkpoints' slots.
    for (Snapshot agreed :
        stable.subMap(state.snapshot().slot(), false, own.slot(), true).values()) {
      if (!agreed.equals(own)) {
        throw new Halt("this replica's state at slot " + agreed.slot()
            + " differs from the one that the cluster agreed on."
            + " The service is not deterministic, or this replica's state is damaged");
      }
    }
  }
}
