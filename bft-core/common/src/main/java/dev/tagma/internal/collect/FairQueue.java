package dev.tagma.internal.collect;

import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashMap;
import java.util.Map;
import java.util.function.ToLongFunction;
import org.jspecify.annotations.Nullable;

/**
 * A queue that serves its sources round-robin, and each source's items in order. So a source with
 * many items cannot starve the others. Not thread-safe.
 *
 * @param <S> the type of the sources
 * @param <T> the type of the items
 */
public final class FairQueue<S, T> {
  private record SourceQueue<S, T>(S source, Deque<T> items) {}

  private final Map<S, SourceQueue<S, T>> queues = new HashMap<>();
  /** The non-empty queues in round-robin order. It is the first one's turn. */
  private final Deque<SourceQueue<S, T>> turns = new ArrayDeque<>();

  private final ToLongFunction<T> cost;
  private final long turnCost;
  /** The cost of the items that have been served in the current turn. */
  private long spent;

  /** Creates a queue that serves one item in each turn. */
  public FairQueue() {
    this(item -> 1, 1);
  }

  /**
   * Creates a queue in which a source's turn lasts until the costs of its served items add up to at
   * least {@code turnCost}.
   */
  public FairQueue(ToLongFunction<T> cost, long turnCost) {
    this.cost = cost;
    this.turnCost = turnCost;
  }

  public void add(S source, T item) {
    queueOf(source).addLast(item);
  }

  /** Adds an item ahead of the other items of its source. */
  public void addFirst(S source, T item) {
    queueOf(source).addFirst(item);
  }

  /** Returns the item that {@link #poll} would return, without removing it. */
  public @Nullable T peek() {
    SourceQueue<S, T> queue = turns.peek();
    return queue == null ? null : queue.items().peek();
  }

  public @Nullable T poll() {
    SourceQueue<S, T> queue = turns.peek();
    if (queue == null) {
      return null;
    }
    T item = queue.items().remove();
    spent += cost.applyAsLong(item);
    if (queue.items().isEmpty()) {
      queues.remove(turns.remove().source());
      spent = 0;
    } else if (spent >= turnCost) {
      turns.add(turns.remove());
      spent = 0;
    }
    return item;
  }

  public boolean isEmpty() {
    return turns.isEmpty();
  }

  private Deque<T> queueOf(S source) {
    SourceQueue<S, T> queue = queues.get(source);
    if (queue == null) {
      queue = new SourceQueue<>(source, new ArrayDeque<>());
      queues.put(source, queue);
      turns.add(queue);
    }
    return queue.items();
  }
}
