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
    final Writes merged = new Writes();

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
  private View view;

  public LayeredState(Store store) {
    this.store = store;
    reader = store.reader();
    view = current.merged.over(reader);
  }

  @Override
  public @Nullable Bytes get(Bytes key) {
    return view.get(key);
  }

  @Override
  public Map.@Nullable Entry<Bytes, Bytes> ceiling(Bytes from, Bytes prefix) {
    return view.ceiling(from, prefix);
  }

  /** Writes into the open layer. An empty value deletes. */
  public void set(Bytes key, Optional<Bytes> value) {
    open.add(new Write(key, value));
    openBytes += Writes.cost(key, value);
    current.merged.set(key, value);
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

  /** Ends the generation at the layer just sealed, and returns its writes for a checkpoint. */
  public Writes freeze() {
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

  /** Drops the layers above a slot, which must not be below the store's checkpoint. */
  public void rollBackTo(long slot) {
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
    restack();
  }

  /** Lets go of the store, and returns the writes since the last frozen generation. */
  public Writes close() {
    reader.close();
    return current.merged;
  }

  private void restack() {
    View stack = reader;
    for (Generation generation : frozen) {
      stack = generation.merged.over(stack);
    }
    view = current.merged.over(stack);
  }
}
