package dev.tagma.internal.state;

import static java.util.Objects.requireNonNull;

import dev.tagma.Bytes;
import java.util.Iterator;
import java.util.Map;
import java.util.NoSuchElementException;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/** Steps through the entries with a prefix. Each step reads the map as it is then. */
public final class Cursor implements Iterator<Map.Entry<Bytes, Bytes>> {
  /** Is {@link View#first}. */
  public interface Source {
    Map.@Nullable Entry<Bytes, Bytes> first(Bytes from, Bytes end);
  }

  private final Bytes end;
  private final Source source;
  private final UnaryOperator<Bytes> shownKey;
  private Bytes position;
  private Map.@Nullable Entry<Bytes, Bytes> found;

  public Cursor(Bytes prefix, Bytes from, Source source, UnaryOperator<Bytes> shownKey) {
    end = Keyspace.endOf(prefix);
    this.source = source;
    this.shownKey = shownKey;
    position = from.compareTo(prefix) > 0 ? from : prefix;
  }

  @Override
  public boolean hasNext() {
    if (found == null) {
      found = source.first(position, end);
    }
    return found != null;
  }

  @Override
  public Map.Entry<Bytes, Bytes> next() {
    if (!hasNext()) {
      throw new NoSuchElementException();
    }
    Map.Entry<Bytes, Bytes> entry = requireNonNull(found);
    found = null;
    position = Keyspace.after(entry.getKey());
    return Map.entry(shownKey.apply(entry.getKey()), entry.getValue());
  }
}
