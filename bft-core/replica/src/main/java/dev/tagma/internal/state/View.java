package dev.tagma.internal.state;

import dev.tagma.Bytes;
import java.util.Iterator;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** An ordered map of bytes, for reading. */
public interface View {
  @Nullable
  Bytes get(Bytes key);

  /** Returns the first entry whose key is at least {@code from}, and below {@code end}. */
  Map.@Nullable Entry<Bytes, Bytes> first(Bytes from, Bytes end);

  /** Returns the entries with a prefix, from a key on. Each step reads the map as it is then. */
  default Iterator<Map.Entry<Bytes, Bytes>> scan(Bytes prefix, Bytes from) {
    return new Cursor(prefix, from, this::first, key -> key);
  }
}
