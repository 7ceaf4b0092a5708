package dev.tagma.internal.state;

import dev.tagma.Bytes;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * The replicated state as execution sees it. Each batch leaves a layer of writes in memory. The
 * layers between two checkpoints form a generation, whose writes are also kept merged, so a read
 * looks at a few maps and then at the store, however many layers there are. It is not thread-safe,
 * but for gets while nothing is written.
 */
public final class LayeredState implements View {
  private record Write(Bytes key, Optional<Bytes> value) {}

  private record Layer(long slot, List<Write> writes) {}

  private static final class Generation {
    final List<Layer> layers = new ArrayList<>();
    Writes merged = new Writes();

    long lastSlot() {
      return layers.get(layers.size() - 1).slot();
    }
  }

  private final Store store;

  /**
   * Generations whose checkpoints are not in the store yet, the oldest first. They never change.
   */
  private final Deque<Generation> frozen = new ArrayDeque<>();

  private Generation current = new Generation();
  private List<Write> open = new ArrayList<>();
  private long openBytes;
  private Store.Reader reader;

  /** The store, with the frozen generations on top. */
  private View belowCurrent;

  private EmptyRanges view;

  /** The writes of the current generation that the open snapshot reads. They must not change. */
  private @Nullable Writes shared;

  public LayeredState(Store store) {
    this.store = store;
    reader = store.reader();
    belowCurrent = new EmptyRanges(reader);
    view = new EmptyRanges(current.merged.over(belowCurrent));
  }

  @Override
  public @Nullable Bytes get(Bytes key) {
    return view.get(key);
  }

  @Override
  public Map.@Nullable Entry<Bytes, Bytes> first(Bytes from, Bytes end) {
    return view.first(from, end);
  }

  /** Writes into the open layer. An empty value deletes. */
  public void set(Bytes key, Optional<Bytes> value) {
    open.add(new Write(key, value));
    openBytes += Writes.cost(key, value);
    if (shared != null && shared.equals(current.merged)) {
      current.merged = new Writes();
      view.moveTo(current.merged.over(shared.over(belowCurrent)));
    }
    current.merged.set(key, value);
    if (value.isPresent()) {
      view.onPut(key);
    }
  }

  public void put(Bytes key, Bytes value) {
    set(key, Optional.of(value));
  }

  public void delete(Bytes key) {
    set(key, Optional.empty());
  }

  /** Returns the cost of the writes in the open layer. */
  public long openBytes() {
    return openBytes;
  }

  /** Closes the open layer as that of a slot. */
  public void seal(long slot) {
    current.layers.add(new Layer(slot, open));
    open = new ArrayList<>();
    openBytes = 0;
  }

  /**
   * Returns the state as it is now, for one other thread to read. Nothing is copied: writes go to a
   * map of their own until {@link #endSnapshot}. Only one snapshot may be open.
   */
  public Store.Reader snapshot() {
    shared = current.merged;
    Store.Reader stored = store.snapshot();
    View all = new EmptyRanges(shared.over(withFrozen(stored)));
    return new Store.Reader() {
      @Override
      public @Nullable Bytes get(Bytes key) {
        return all.get(key);
      }

      @Override
      public Map.@Nullable Entry<Bytes, Bytes> first(Bytes from, Bytes end) {
        return all.first(from, end);
      }

      @Override
      public void close() {
        stored.close();
      }
    };
  }

  /** Says that the snapshot is no longer read. */
  public void endSnapshot() {
    if (shared != null && !current.merged.equals(shared)) {
      shared.addAll(current.merged);
      current.merged = shared;
      view.moveTo(current.merged.over(belowCurrent));
    }
    shared = null;
  }

  /** Ends the generation at the layer just sealed, and returns its writes for a checkpoint. */
  public Writes freeze() {
    unshare();
    Generation ended = current;
    frozen.add(ended);
    current = new Generation();
    restack();
    return ended.merged;
  }

  /** Returns how many checkpoints are frozen and not yet in the store. */
  public int pendingCheckpoints() {
    return frozen.size();
  }

  /** Forgets the oldest frozen generation, which the store now holds. */
  public void release() {
    frozen.remove();
    reader.close();
    reader = store.reader();
    restack();
  }

  /**
   * Drops the open layer and those above a slot, which must not be below the store's checkpoint.
   */
  public void rollBackTo(long slot) {
    shared = null;
    open = new ArrayList<>();
    openBytes = 0;
    Generation cut = current;
    while (!frozen.isEmpty() && frozen.getLast().lastSlot() > slot) {
      cut = frozen.removeLast();
    }
    current = new Generation();
    for (Layer layer : cut.layers) {
      if (layer.slot() <= slot) {
        current.layers.add(layer);
        layer.writes().forEach(write -> current.merged.set(write.key(), write.value()));
      }
    }
    view = new EmptyRanges(reader);
    restack();
  }

  /** Lets go of the store, and returns the writes since the last frozen generation. */
  public Writes close() {
    reader.close();
    unshare();
    return current.merged;
  }

  /** Puts all writes of the current generation in one map, and leaves a snapshot's as it is. */
  private void unshare() {
    if (shared != null && !current.merged.equals(shared)) {
      Writes whole = new Writes();
      whole.addAll(shared);
      whole.addAll(current.merged);
      current.merged = whole;
    }
    shared = null;
  }

  private void restack() {
    belowCurrent = withFrozen(reader);
    view.moveTo(current.merged.over(
        shared == null || current.merged.equals(shared)
            ? belowCurrent
            : shared.over(belowCurrent)));
  }

  private View withFrozen(View stored) {
    View stack = new EmptyRanges(stored);
    for (Generation generation : frozen) {
      stack = new EmptyRanges(generation.merged.over(stack));
    }
    return stack;
  }
}
