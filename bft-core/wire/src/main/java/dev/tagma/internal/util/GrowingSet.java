package dev.tagma.internal.util;

import java.util.Collection;
import java.util.HashSet;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * An immutable set that grows without being copied whole. Each of its layers has more than twice
 * the members of the one above, so there are few, and a member is seldom copied.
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
