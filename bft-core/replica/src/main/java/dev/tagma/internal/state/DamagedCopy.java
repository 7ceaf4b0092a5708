package dev.tagma.internal.state;

import dev.tagma.Bytes;
import java.util.Optional;

/**
 * A store that was given up, from which a transfer takes what is still right. Nothing in it is
 * trusted. It is for one thread at a time.
 */
public interface DamagedCopy extends AutoCloseable {
  /** Returns a key's value, or nothing if it has none or cannot be read. */
  Optional<Bytes> get(Bytes key);

  /** Lets go of its files. It may be called again. */
  @Override
  default void close() {}
}
