package dev.tagma.internal.store;

import dev.tagma.Bytes;
import java.util.Optional;

/**
 * A damaged store that has been set aside. A state transfer copies the pieces that are still
 * correct from it, instead of fetching them from peers. Its contents are untrusted, and must be
 * checked like a peer's. Only one thread at a time may use it.
 */
public interface DamagedCopy extends AutoCloseable {
  /** Returns a key's value, or an empty result if the key is missing or cannot be read. */
  Optional<Bytes> get(Bytes key);

  /** Closes the store's files. Calling it again has no effect. */
  @Override
  default void close() {}
}
