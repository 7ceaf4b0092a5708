package dev.tagma.internal.util;

import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashMap;
import java.util.Map;
import java.util.function.ToLongFunction;
import org.jspecify.annotations.Nullable;

/** A queue that serves its sources in turn, and each source in order. Not thread-safe. */
public final class FairQueue<S, T> {
  private record Line<S, T>(S source, Deque<T> items) {}

  private final Map<S, Line<S, T>> lines = new HashMap<>();
  private final Deque<Line<S, T>> turns = new ArrayDeque<>();
  private final ToLongFunction<T> cost;
  private final long turn;
  private long spent;

  /** Makes a queue whose turns are one item each. */
  public FairQueue() {
    this(item -> 1, 1);
  }

  /** Makes a queue in which a source's turn lasts until its items have cost so much. */
  public FairQueue(ToLongFunction<T> cost, long turn) {
    this.cost = cost;
    this.turn = turn;
  }

  public void add(S source, T item) {
    lineOf(source).addLast(item);
  }

  /** Adds an item before its source's others. */
  public void addFirst(S source, T item) {
    lineOf(source).addFirst(item);
  }

  /** Returns the item whose turn it is, and leaves it in the queue. */
  public @Nullable T peek() {
    Line<S, T> line = turns.peek();
    return line == null ? null : line.items().peek();
  }

  public @Nullable T poll() {
    Line<S, T> line = turns.peek();
    if (line == null) {
      return null;
    }
    T item = line.items().remove();
    spent += cost.applyAsLong(item);
    if (line.items().isEmpty()) {
      lines.remove(turns.remove().source());
      spent = 0;
    } else if (spent >= turn) {
      turns.add(turns.remove());
      spent = 0;
    }
    return item;
  }

  public boolean isEmpty() {
    return turns.isEmpty();
  }

  private Deque<T> lineOf(S source) {
    Line<S, T> line = lines.get(source);
    if (line == null) {
      line = new Line<>(source, new ArrayDeque<>());
      lines.put(source, line);
      turns.add(line);
    }
    return line.items();
  }
}
