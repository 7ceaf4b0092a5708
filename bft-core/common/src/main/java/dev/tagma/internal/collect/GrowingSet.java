package dev.tagma.internal.collect;

import java.util.Collection;
import java.util.HashSet;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * An immutable set that can be extended without copying all of it. It is a stack of layers, each
 * with more than twice as many members as the layer above. So there are O(log n) layers, and a
 * member is copied O(log n) times.
 */
public final class GrowingSet<T> {
  private final Set<T> top;
  private final @Nullable GrowingSet<T> below;

  public GrowingSet() {
    this(Set.of(), null);
  }

  private GrowingSet(Set<T> top, @Nullable GrowingSet<T> below) {
    this.top = top;
    this.below = below;
  }

  public boolean contains(T member) {
    return top.contains(member) || (below != null && below.contains(member));
  }

  /** Returns a set that also has the given members. This set is unchanged. */
  public GrowingSet<T> with(Collection<T> more) {
    Set<T> layer = new HashSet<>(more);
    layer.removeIf(this::contains);
    if (layer.isEmpty()) {
      return this;
    }
    GrowingSet<T> rest = this;
    for (; rest != null && rest.top.size() <= 2 * layer.size(); rest = rest.below) {
      layer.addAll(rest.top);
    }
    return new GrowingSet<>(layer, rest);
  }
}
