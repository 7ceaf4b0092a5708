package dev.tagma.internal.backup;

import dev.tagma.Bytes;
import dev.tagma.Caller;
import dev.tagma.State;
import dev.tagma.internal.store.Keyspace;
import dev.tagma.internal.store.PrefixIterator;
import dev.tagma.internal.store.ReadableState;
import java.time.Instant;
import java.util.Map;
import java.util.Optional;

/**
 * A read-only {@link State} over the service's entries in a store that no longer changes, such as a
 * backup's. Not thread-safe.
 */
record BackupServiceState(ReadableState store) implements State {
  @Override
  public Optional<Bytes> get(Bytes key) {
    return Optional.ofNullable(store.get(Keyspace.SERVICE.key(key)));
  }

  @Override
  public Iterable<Map.Entry<Bytes, Bytes>> scan(Bytes prefix, Bytes from) {
    return () -> new PrefixIterator(
        Keyspace.SERVICE.key(prefix),
        Keyspace.SERVICE.key(from),
        store::first,
        Keyspace::stripPrefix);
  }

  @Override
  public Instant time() {
    throw new UnsupportedOperationException("a copy of a state has no time");
  }

  @Override
  public Caller client() {
    throw new UnsupportedOperationException("a copy of a state has no client");
  }
}
