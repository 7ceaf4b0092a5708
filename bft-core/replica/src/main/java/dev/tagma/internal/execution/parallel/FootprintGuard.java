package dev.tagma.internal.execution.parallel;

import dev.tagma.Bytes;
import dev.tagma.Footprint;
import dev.tagma.internal.store.Keyspace;
import dev.tagma.internal.store.ReadableState;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * A view of the state that confines a command's early run to the command's footprint. A read
 * outside the footprint throws, which makes the early run unusable. Writes are checked afterwards,
 * with {@link #allowsWrites}.
 */
final class FootprintGuard implements ReadableState {
  private static final class OutsideFootprintException extends RuntimeException {
    OutsideFootprintException() {
      super("the command has left its footprint, and is being run again alone", null, false, false);
    }
  }

  private final KeyRangeMap<Footprint.Part> readable = new KeyRangeMap<>();
  private final KeyRangeMap<Boolean> writable = new KeyRangeMap<>();
  private final ReadableState state;
  private final Object scanLock;

  /**
   * Creates a guard.
   *
   * @param footprint the command's footprint, with the prefix of {@link Keyspace#SERVICE} already
   *     on its keys
   * @param scanLock the lock that all workers hold while they scan the state, because its scans,
   *     unlike its gets, are not thread-safe
   */
  FootprintGuard(List<Footprint.Part> footprint, ReadableState state, Object scanLock) {
    this.state = state;
    this.scanLock = scanLock;
    for (Footprint.Part part : footprint) {
      readable.computeIfAbsent(part.key(), part.isPrefix(), () -> part);
      if (part.writes()) {
        writable.computeIfAbsent(part.key(), part.isPrefix(), () -> true);
      }
    }
  }

  @Override
  public @Nullable Bytes get(Bytes key) {
    return state.get(requireReadable(key));
  }

  @Override
  public boolean contains(Bytes key) {
    return state.contains(requireReadable(key));
  }

  @Override
  public Map.@Nullable Entry<Bytes, Bytes> first(Bytes from, Bytes end) {
    if (from.compareTo(end) < 0
        && readable.covering(from, true).stream()
            .noneMatch(prefix -> end.compareTo(Keyspace.prefixEnd(prefix.key())) <= 0)) {
      throw new OutsideFootprintException();
    }
    synchronized (scanLock) {
      return state.first(from, end);
    }
  }

  private Bytes requireReadable(Bytes key) {
    if (readable.covering(key, false).isEmpty()) {
      throw new OutsideFootprintException();
    }
    return key;
  }

  /** Returns whether the footprint allows writing all of the given keys. */
  boolean allowsWrites(List<Bytes> keys) {
    return keys.stream().noneMatch(key -> writable.covering(key, false).isEmpty());
  }
}
