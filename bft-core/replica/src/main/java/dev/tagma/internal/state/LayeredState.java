package dev.tagma.internal.state;

import dev.tagma.Bytes;
import dev.tagma.internal.store.OrderedStore;
import dev.tagma.internal.store.ReadableState;
import dev.tagma.internal.store.WriteSequence;
import dev.tagma.internal.store.Writes;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * The replicated state as execution sees it: the stored checkpoint, with the writes of later slots
 * on top of it in memory.
 *
 * <p>Each slot's writes form a <i>layer</i>, which a rollback can drop. The layers between two
 * checkpoints form a <i>generation</i>, whose writes are kept in one {@link WriteSequence}. So a
 * read checks one map for each generation and then the store, however many layers there are.
 *
 * <p>This class is not thread-safe, except that several threads may call {@link #get} while nothing
 * is written.
 */
public final class LayeredState implements ReadableState {
  /** A slot, and how many of its generation's writes had been made when it ended. */
  private record Layer(long slot, int endOfWrites) {}

  private static final class Generation {
    final List<Layer> layers = new ArrayList<>();
    WriteSequence writes = new WriteSequence();

    long lastSlot() {
      return layers.get(layers.size() - 1).slot();
    }
  }

  private final OrderedStore store;

  /**
   * The generations that have ended at a checkpoint which is not in the store yet, oldest first.
   * Their writes never change.
   */
  private final Deque<Generation> frozen = new ArrayDeque<>();

  private Generation current = new Generation();

  private long openBytes;
  private OrderedStore.Reader reader;

  /**
   * The store, with the frozen generations on top of it: the state below the current generation.
   */
  private ReadableState belowCurrent;

  /** The current generation on top of {@link #belowCurrent}. All reads go through it. */
  private EmptyRangeCache wholeState;

  /**
   * The current generation's writes as they were when the point-in-time reader was opened, or null
   * if no reader shares them. Another thread reads this map, so it must not change.
   */
  private @Nullable WriteSequence sharedWithReader;

  public LayeredState(OrderedStore store) {
    this.store = store;
    reader = new StoreView(store.reader());
    belowCurrent = new EmptyRangeCache(reader);
    wholeState = new EmptyRangeCache(current.writes.latest().over(belowCurrent));
  }

  @Override
  public @Nullable Bytes get(Bytes key) {
    return wholeState.get(key);
  }

  @Override
  public boolean contains(Bytes key) {
    return wholeState.contains(key);
  }

  @Override
  public Map.@Nullable Entry<Bytes, Bytes> first(Bytes from, Bytes end) {
    return wholeState.first(from, end);
  }

  /**
   * Adds a write to the open layer, which holds the writes of the slot that is being executed.
   * {@code Optional.empty()} deletes the key.
   */
  public void set(Bytes key, Optional<Bytes> value) {
    openBytes += Writes.cost(key, value);
    if (sharedWithReader != null && sharedWithReader.equals(current.writes)) {
      // Copy nothing: leave the shared map to the point-in-time reader, and write to a new map on
      // top of it.
      current.writes = new WriteSequence();
      wholeState.switchTo(
          current.writes.latest().over(sharedWithReader.latest().over(belowCurrent)));
    }
    current.writes.put(key, value);
    if (value.isPresent()) {
      wholeState.onPut(key);
    }
  }

  public void put(Bytes key, Bytes value) {
    set(key, Optional.of(value));
  }

  public void delete(Bytes key) {
    set(key, Optional.empty());
  }

  /**
   * Returns the memory cost of the running slot's writes so far, as {@link Writes#cost} counts it.
   */
  public long openBytes() {
    return openBytes;
  }

  /** Closes the open layer, records it as the layer of {@code slot}, and opens an empty layer. */
  public void seal(long slot) {
    int shared = sharedWithReader == null || sharedWithReader.equals(current.writes)
        ? 0
        : sharedWithReader.size();
    current.layers.add(new Layer(slot, shared + current.writes.size()));
    openBytes = 0;
  }

  /**
   * Returns a reader of the state as it is now, which one other thread may use while execution
   * continues. Nothing is copied: until {@link #endPointInTimeRead}, new writes go to a separate
   * map. Only one such reader may be open at a time.
   */
  public OrderedStore.Reader pointInTimeReader() {
    sharedWithReader = current.writes;
    OrderedStore.Reader stored = store.pointInTimeReader();
    ReadableState all = new EmptyRangeCache(sharedWithReader.latest().over(withFrozen(stored)));
    return new OrderedStore.Reader() {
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

  /**
   * Reports that the point-in-time reader is no longer in use, and merges the writes made since it
   * was opened back into one map.
   */
  public void endPointInTimeRead() {
    if (sharedWithReader != null && !current.writes.equals(sharedWithReader)) {
      sharedWithReader.addFirst(current.writes.size(), current.writes);
      current.writes = sharedWithReader;
      wholeState.switchTo(current.writes.latest().over(belowCurrent));
    }
    sharedWithReader = null;
  }

  /**
   * Ends the current generation at the layer that was just sealed, and returns the generation's
   * writes, from which a checkpoint is computed.
   */
  public Writes freeze() {
    unshare();
    Generation ended = current;
    frozen.add(ended);
    current = new Generation();
    rebuildReadPath();
    return ended.writes.latest();
  }

  /**
   * Returns how many generations are frozen and not yet in the store. Each ends at a checkpoint.
   */
  public int pendingCheckpoints() {
    return frozen.size();
  }

  /** Drops the oldest frozen generation from memory. The store must already hold its writes. */
  public void dropOldestFrozen() {
    frozen.remove();
    reader.close();
    reader = new StoreView(store.reader());
    rebuildReadPath();
  }

  /**
   * Undoes the open layer and the layers of all slots above {@code slot}. That slot must not be
   * below the store's checkpoint.
   */
  public void rollBackTo(long slot) {
    unshare();
    openBytes = 0;
    Generation partlyKept = current;
    while (!frozen.isEmpty() && frozen.getLast().lastSlot() > slot) {
      partlyKept = frozen.removeLast();
    }
    current = new Generation();
    int keptWrites = 0;
    for (Layer layer : partlyKept.layers) {
      if (layer.slot() <= slot) {
        current.layers.add(layer);
        keptWrites = layer.endOfWrites();
      }
    }
    current.writes.addFirst(keptWrites, partlyKept.writes);
    wholeState = new EmptyRangeCache(reader);
    rebuildReadPath();
  }

  /**
   * Closes this object's reader of the store, and returns the writes made since the last frozen
   * generation.
   */
  public Writes close() {
    reader.close();
    unshare();
    return current.writes.latest();
  }

  /**
   * Puts all writes of the current generation into one map. The map that the point-in-time reader
   * uses is left unchanged.
   */
  private void unshare() {
    if (sharedWithReader != null && !current.writes.equals(sharedWithReader)) {
      WriteSequence whole = new WriteSequence();
      whole.addFirst(sharedWithReader.size(), sharedWithReader);
      whole.addFirst(current.writes.size(), current.writes);
      current.writes = whole;
    }
    sharedWithReader = null;
  }

  /**
   * Stacks the generations on the store's reader again, after the frozen generations or that reader
   * have changed.
   */
  private void rebuildReadPath() {
    belowCurrent = withFrozen(reader);
    wholeState.switchTo(current
        .writes
        .latest()
        .over(
            sharedWithReader == null || current.writes.equals(sharedWithReader)
                ? belowCurrent
                : sharedWithReader.latest().over(belowCurrent)));
  }

  private ReadableState withFrozen(ReadableState stored) {
    ReadableState stack = new EmptyRangeCache(stored);
    for (Generation generation : frozen) {
      stack = new EmptyRangeCache(generation.writes.latest().over(stack));
    }
    return stack;
  }
}
