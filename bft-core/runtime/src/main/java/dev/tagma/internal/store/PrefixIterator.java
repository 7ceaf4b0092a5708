package dev.tagma.internal.store;

import static java.util.Objects.requireNonNull;

import dev.tagma.Bytes;
import java.util.Iterator;
import java.util.Map;
import java.util.NoSuchElementException;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/**
 * An iterator over the entries whose keys begin with a prefix, in key order. Each step reads the
 * map as it is at that moment, so the map may be written during the iteration.
 */
public final class PrefixIterator implements Iterator<Map.Entry<Bytes, Bytes>> {
  /**
   * The lookup that the iterator uses to find each entry. It has the contract of
   * {@link ReadableState#first}.
   */
  public interface Source {
    Map.@Nullable Entry<Bytes, Bytes> first(Bytes from, Bytes end);
  }

  private final Bytes end;
  private final Source source;
  /**
   * Turns a stored key into the key that the iterator returns, for example by removing the
   * keyspace's prefix.
   */
  private final UnaryOperator<Bytes> keyMapper;

  private Bytes nextFrom;
  private Map.@Nullable Entry<Bytes, Bytes> found;

  public PrefixIterator(Bytes prefix, Bytes from, Source source, UnaryOperator<Bytes> keyMapper) {
    end = Keyspace.prefixEnd(prefix);
    this.source = source;
    this.keyMapper = keyMapper;
    nextFrom = from.compareTo(prefix) > 0 ? from : prefix;
  }

  @Override
  public boolean hasNext() {
    if (found == null) {
      found = source.first(nextFrom, end);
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
    nextFrom = Keyspace.successor(entry.getKey());
    return Map.entry(keyMapper.apply(entry.getKey()), entry.getValue());
  }
}
