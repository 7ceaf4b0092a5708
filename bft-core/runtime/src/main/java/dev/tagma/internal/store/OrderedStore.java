package dev.tagma.internal.store;

import dev.tagma.Bytes;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.Optional;
import java.util.function.BiPredicate;

/**
 * A durable, ordered map from bytes to bytes. It is thread-safe, and throws
 * {@link dev.tagma.internal.error.FatalException} when the disk fails.
 */
public interface OrderedStore {
  /**
   * A reader that sees at least the writes made before it was opened. Only its {@code get} method
   * is thread-safe.
   */
  interface Reader extends ReadableState, AutoCloseable {
    @Override
    void close();
  }

  /**
   * The store's contents as they were at one moment, for bulk reads such as a state transfer or a
   * scrub. Only one thread at a time may use it. Until it is closed, the disk keeps the old version
   * of every entry that is overwritten or deleted.
   */
  interface Pinned extends AutoCloseable {
    Optional<Bytes> get(Bytes key);

    /**
     * Passes the entries to a visitor in key order, starting at {@code from}, until the visitor
     * returns false. A value's buffer is valid only during that call of the visitor. The scan adds
     * nothing to the store's cache.
     *
     * @param expectedBytes roughly how many bytes the visitor will take, which decides whether to
     *     read ahead
     */
    void scan(Bytes from, long expectedBytes, BiPredicate<Bytes, ByteBuffer> visitor);

    @Override
    void close();
  }

  /** Pins the store's current contents. The caller must close the result. */
  Pinned pin();

  Optional<Bytes> get(Bytes key);

  /** Returns a reader that may or may not see later writes. The caller must close it. */
  Reader reader();

  /**
   * Returns a reader that sees no write that begins later. Of a write that is under way it may see
   * any part. The disk keeps the old values until the reader is closed.
   */
  Reader pointInTimeReader();

  /**
   * Applies all the writes atomically, and returns once they would survive a power cut. It is
   * fastest if the keys come in long ascending runs. No key with a suffix may come twice.
   */
  void writeAll(List<StoreWrite> writes);

  /** Applies sets of writes as {@link #writeAll} does. Where two write a key, the later wins. */
  default void write(List<Writes> sets) {
    writeAll(sets.stream().flatMap(set -> set.toList().stream()).toList());
  }
}
