package dev.tagma.internal.util;

import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** A queue that serves its sources in turn, and each source in order. Not thread-safe. */
public final class FairQueue<S, T> {
  private record Line<S, T>(S source, Deque<T> items) {}

  private final Map<S, Line<S, T>> lines = new HashMap<>();
  private final Deque<Line<S, T>> turns = new ArrayDeque<>();

  public void add(S source, T item) {
    Line<S, T> line = lines.get(source);
    if (line == null) {
      line = new Line<>(source, new ArrayDeque<>());
      lines.put(source, line);
      turns.add(line);
    }
    line.items().add(item);
  }

  /** Returns the item whose turn it is, and leaves it in the queue. */
  public @Nullable T peek() {
    Line<S, T> line = turns.peek();
    return line == null ? null : line.items().peek();
  }

  public @Nullable T poll() {
    Line<S, T> line = turns.poll();
    if (line == null) {
      return null;
    }
    T item = line.items().remove();
    if (line.items().isEmpty()) {
      lines.remove(line.source());
    } else {
      turns.add(line);
    }
    return item;
  }

  public boolean isEmpty() {
    return turns.isEmpty();
  }
}
