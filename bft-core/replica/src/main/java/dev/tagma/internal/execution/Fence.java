package dev.tagma.internal.execution;

import dev.tagma.Bytes;
import dev.tagma.Footprint;
import dev.tagma.internal.state.Keyspace;
import dev.tagma.internal.state.View;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** The state within one command's footprint. A read outside it aborts the command. */
final class Fence implements View {
  private static final class Strayed extends RuntimeException {
    Strayed() {
      super("the command has left its footprint, and is being run again alone", null, false, false);
    }
  }

  private final Spans<Footprint.Part> readable = new Spans<>();
  private final Spans<Boolean> writable = new Spans<>();
  private final View state;
  private final Object scans;

  /**
   * Takes a footprint whose keys are as the store has them.
   *
   * @param scans the lock of the state's scans, which unlike its gets are not thread-safe
   */
  Fence(List<Footprint.Part> footprint, View state, Object scans) {
    this.state = state;
    this.scans = scans;
    for (Footprint.Part part : footprint) {
      readable.computeIfAbsent(part.key(), part.isPrefix(), () -> part);
      if (part.writes()) {
        writable.computeIfAbsent(part.key(), part.isPrefix(), () -> true);
      }
    }
  }

  @Override
  public @Nullable Bytes get(Bytes key) {
    if (readable.covering(key, false).isEmpty()) {
      throw new Strayed();
    }
    return state.get(key);
  }

  @Override
  public Map.@Nullable Entry<Bytes, Bytes> first(Bytes from, Bytes end) {
    if (from.compareTo(end) < 0
        && readable.covering(from, true).stream()
            .noneMatch(prefix -> end.compareTo(Keyspace.endOf(prefix.key())) <= 0)) {
      throw new Strayed();
    }
    synchronized (scans) {
      return state.first(from, end);
    }
  }

  boolean allowsWrites(List<Bytes> keys) {
    return keys.stream().noneMatch(key -> writable.covering(key, false).isEmpty());
  }
}
