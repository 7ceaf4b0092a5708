package dev.tagma.internal.store;

import dev.tagma.Bytes;
import org.jspecify.annotations.Nullable;

/**
 * One write to an {@link OrderedStore}.
 *
 * @param value the key's new value, or null to delete the key
 * @param suffix bytes that the store may append to the old value in place of writing {@code value},
 *     or null. The caller declares that it reads both forms alike, and a later read may give
 *     either. The store keeps a value's suffixes together within the size of {@code value}
 */
public record StoreWrite(
    Bytes key, @Nullable Bytes value, @Nullable Bytes suffix) {
  public static StoreWrite of(Bytes key, @Nullable Bytes value) {
    return new StoreWrite(key, value, null);
  }
}
