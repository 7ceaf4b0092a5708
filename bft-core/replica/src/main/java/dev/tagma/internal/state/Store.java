package dev.tagma.internal.state;

import dev.tagma.Bytes;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.Optional;
import java.util.function.BiPredicate;

/**
 * An ordered map on disk. It is thread-safe, and throws {@link dev.tagma.internal.util.Halt} when
 * the disk fails.
 */
public interface Store {
  /**
   * A view that shows at least the writes that came before it was made. Only its gets are
   * thread-safe.
   */
  interface Reader extends View, AutoCloseable {
    @Override
    void close();
  }

  /**
   * The map as it was at one moment, for one thread at a time. Later writes cost disk until it is
   * closed.
   */
  interface Pinned extends AutoCloseable {
    Optional<Bytes> get(Bytes key);

    /**
     * Shows a visitor the entries from a key on, in order, until it returns false. A value is lent
     * only for that call, and nothing is kept in a cache.
     *
     * @param expectedBytes about how much the visitor will take, which decides on reading ahead
     */
    void scan(Bytes from, long expectedBytes, BiPredicate<Bytes, ByteBuffer> visitor);

    @Override
    void close();
  }

  Pinned pin();

  Optional<Bytes> get(Bytes key);

  /** Returns the values of keys, in the same order. It is fastest when all have one. */
  default List<Optional<Bytes>> getAll(List<Bytes> keys) {
    return keys.stream().map(this::get).toList();
  }

  Reader reader();

  /**
   * Returns a reader that no later write changes. It keeps the old values on disk until it is
   * closed.
   */
  Reader snapshot();

  /** Applies all the writes or none, and returns once they would survive a power cut. */
  void write(List<Writes> writes);
}
