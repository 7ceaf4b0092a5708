package dev.tagma.internal.kv;

import dev.tagma.Bytes;
import dev.tagma.Caller;
import dev.tagma.State;
import java.util.Collections;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.NavigableSet;
import java.util.NoSuchElementException;
import java.util.Optional;
import java.util.TreeSet;
import java.util.stream.Stream;

/** The keys that one client may reach: those that begin with one of {@link Caller#keyPrefixes}. */
public final class KeyAccess {
  private static final NavigableSet<Bytes> ALL_KEYS =
      Collections.unmodifiableNavigableSet(new TreeSet<>(List.of(Bytes.EMPTY)));

  private final Caller client;

  /**
   * The client's prefixes, without those that extend another. So no key begins with two of them,
   * and the only one with which a key can begin is the last that is not above the key.
   */
  private final NavigableSet<Bytes> prefixes;

  private final boolean reachesAllKeys;

  public KeyAccess(Caller client) {
    this.client = client;
    reachesAllKeys = client.keyPrefixes().contains(Bytes.EMPTY);
    if (reachesAllKeys) {
      prefixes = ALL_KEYS;
      return;
    }
    prefixes = new TreeSet<>();
    for (Bytes prefix : new TreeSet<>(client.keyPrefixes())) {
      if (!reaches(prefix)) {
        prefixes.add(prefix);
      }
    }
  }

  public boolean reachesAllKeys() {
    return reachesAllKeys;
  }

  /**
   * Returns why a request that names these keys is refused, or empty if it may run. A client that
   * reaches no key is refused even a scan, so that it does not take the store for empty.
   */
  public Optional<String> refusal(Stream<Bytes> keys) {
    if (prefixes.isEmpty()) {
      return Optional.of("the client '" + client.name() + "' may reach no keys, since it has no key"
          + " prefixes and other clients have; use another client, or grant it some with"
          + " 'tagma admin set-client'");
    }
    if (reachesAllKeys()) {
      return Optional.empty();
    }
    // The key comes last, because a long message is cut short on its way to the client.
    return keys.filter(key -> !reaches(key))
        .findFirst()
        .map(key -> "the client '" + client.name() + "' may use only keys that begin with one of"
            + " its key-prefixes in cluster.yaml, and so not '" + key + "'");
  }

  /**
   * Returns what {@link KvTable#scan} does, but only the entries that the client may reach. It
   * seeks from one of the client's prefixes to the next, and so never reads another client's entry.
   */
  public Iterable<Map.Entry<Bytes, Bytes>> scan(State state, Bytes prefix, Bytes from) {
    if (reaches(prefix)) {
      return KvTable.scan(state, prefix, from);
    }
    List<Bytes> remaining = prefixes.stream()
        .filter(own -> own.startsWith(prefix) && (own.compareTo(from) > 0 || from.startsWith(own)))
        .toList();
    // Stream.flatMap is of no use here, because its iterator reads a whole prefix at once.
    return () -> new Iterator<>() {
      private final Iterator<Bytes> later = remaining.iterator();
      private Iterator<Map.Entry<Bytes, Bytes>> current = Collections.emptyIterator();

      @Override
      public boolean hasNext() {
        while (!current.hasNext()) {
          if (!later.hasNext()) {
            return false;
          }
          current = KvTable.scan(state, later.next(), from).iterator();
        }
        return true;
      }

      @Override
      public Map.Entry<Bytes, Bytes> next() {
        if (!hasNext()) {
          throw new NoSuchElementException();
        }
        return current.next();
      }
    };
  }

  private boolean reaches(Bytes key) {
    Bytes prefix = prefixes.floor(key);
    return prefix != null && key.startsWith(prefix);
  }
}
