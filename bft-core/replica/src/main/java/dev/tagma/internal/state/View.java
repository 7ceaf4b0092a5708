package dev.tagma.internal.state;

import dev.tagma.Bytes;
import java.util.Iterator;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** An ordered map of bytes, for reading. */
public interface View {
  @Nullable
  Bytes get(Bytes key);

  /** Returns the first entry at or after {@code from}, if its key begins with {@code prefix}. */
  Map.@Nullable Entry<Bytes, Bytes> ceiling(Bytes from, Bytes prefix);

  /** Returns the entries with a prefix, from a key on. Each step reads the map as it is then. */
  default Iterator<Map.Entry<Bytes, Bytes>> scan(Bytes prefix, Bytes from) {
    return new Cursor(prefix, from, this::ceiling, key -> key);
  }
}
