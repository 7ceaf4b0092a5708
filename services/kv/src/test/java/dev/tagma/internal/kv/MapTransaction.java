package dev.tagma.internal.kv;

import dev.tagma.Bytes;
import dev.tagma.Caller;
import dev.tagma.Footprint;
import dev.tagma.Transaction;
import java.time.Instant;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Optional;
import java.util.Random;
import java.util.concurrent.ConcurrentSkipListMap;

/** A state whose time the test sets, and which notes what is used of it. */
final class MapTransaction implements Transaction {
  final NavigableMap<Bytes, Bytes> entries = new ConcurrentSkipListMap<>();
  final Random random = new Random(1);
  Footprint used = Footprint.nothing();
  long now = 1_000;
  boolean timeAsked;

  @Override
  public Optional<Bytes> get(Bytes key) {
    used = used.reading(key);
    return Optional.ofNullable(entries.get(key));
  }

  @Override
  public Iterable<Map.Entry<Bytes, Bytes>> scan(Bytes prefix, Bytes from) {
    used = used.readingPrefix(prefix);
    return entries.tailMap(from).entrySet().stream()
        .filter(entry -> entry.getKey().startsWith(prefix))
        .toList();
  }

  @Override
  public Instant time() {
    timeAsked = true;
    return Instant.ofEpochMilli(now);
  }

  @Override
  public Caller client() {
    return new Caller("test", Caller.Role.READ_WRITE);
  }

  @Override
  public void put(Bytes key, Bytes value) {
    used = used.writing(key);
    entries.put(key, value);
  }

  @Override
  public void delete(Bytes key) {
    used = used.writing(key);
    entries.remove(key);
  }

  @Override
  public Random random() {
    return random;
  }
}
