package dev.tagma.internal.store;

import dev.tagma.Bytes;
import java.util.Iterator;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** Read access to an ordered map from bytes to bytes. */
public interface ReadableState {
  /** Returns a key's value, or null if the key does not exist. */
  @Nullable
  Bytes get(Bytes key);

  /** Returns whether a key exists, which may cost much less than reading its value. */
  default boolean contains(Bytes key) {
    return get(key) != null;
  }

  /**
   * Returns the first entry whose key is at least {@code from} and below {@code end}, or null if
   * there is none.
   */
  Map.@Nullable Entry<Bytes, Bytes> first(Bytes from, Bytes end);

  /**
   * Returns the entries whose keys begin with {@code prefix} and are not below {@code from}, in key
   * order. Each step reads the map as it is at that moment.
   */
  default Iterator<Map.Entry<Bytes, Bytes>> scan(Bytes prefix, Bytes from) {
    return new PrefixIterator(prefix, from, this::first, key -> key);
  }
}
