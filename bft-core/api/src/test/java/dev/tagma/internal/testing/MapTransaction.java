package dev.tagma.internal.testing;

import dev.tagma.Bytes;
import dev.tagma.Caller;
import dev.tagma.Footprint;
import dev.tagma.Transaction;
import java.time.Instant;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Optional;
import java.util.Random;
import java.util.concurrent.ConcurrentSkipListMap;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Supplier;
import java.util.stream.Stream;

/**
 * An in-memory {@link Transaction} for testing a service. The test sets its time and the caller's
 * role and key prefixes, and it records which keys each call uses.
 */
public final class MapTransaction implements Transaction {
  public final NavigableMap<Bytes, Bytes> entries = new ConcurrentSkipListMap<>();
  /** The agreed time, in milliseconds since 1970. */
  public final AtomicLong now = new AtomicLong(1_000_000);
  /** How often {@link #time} has been called. */
  public final AtomicInteger timeReads = new AtomicInteger();

  public volatile Caller.Role role = Caller.Role.READ_WRITE;
  public volatile List<Bytes> keyPrefixes = List.of(Bytes.EMPTY);

  private final Random random = new Random(1);
  private final List<Footprint.Part> used = new ArrayList<>();
  private final Deque<Runnable> undo = new ArrayDeque<>();

  /** Runs one command or query, and undoes its writes if it throws. */
  public synchronized Bytes run(Supplier<Bytes> request) {
    used.clear();
    undo.clear();
    try {
      return request.get();
    } catch (RuntimeException e) {
      undo.forEach(Runnable::run);
      throw e;
    }
  }

  /** Returns a footprint part for each get, scan and write of the last command or query. */
  public synchronized List<Footprint.Part> used() {
    return List.copyOf(used);
  }

  /**
   * Returns the gets, scans and writes of the last command or query that {@code footprint} does not
   * allow.
   */
  public List<Footprint.Part> usedOutside(Footprint footprint) {
    return used().stream()
        .filter(part -> footprint.parts().stream().noneMatch(declared -> covers(declared, part)))
        .toList();
  }

  private static boolean covers(Footprint.Part declared, Footprint.Part part) {
    return (declared.writes() || !part.writes())
        && (declared.isPrefix()
            ? part.key().startsWith(declared.key())
            : !part.isPrefix() && part.key().equals(declared.key()));
  }

  @Override
  public Optional<Bytes> get(Bytes key) {
    used.add(new Footprint.Part(key, false, false));
    return Optional.ofNullable(entries.get(key));
  }

  @Override
  public Iterable<Map.Entry<Bytes, Bytes>> scan(Bytes prefix, Bytes from) {
    used.add(new Footprint.Part(prefix, true, false));
    return () -> Stream.iterate(
            entries.ceilingEntry(from.compareTo(prefix) > 0 ? from : prefix),
            entry -> entry != null && entry.getKey().startsWith(prefix),
            entry -> entries.higherEntry(entry.getKey()))
        .iterator();
  }

  @Override
  public Instant time() {
    timeReads.incrementAndGet();
    return Instant.ofEpochMilli(now.get());
  }

  @Override
  public Caller client() {
    return Caller.of("test", role, keyPrefixes);
  }

  @Override
  public void put(Bytes key, Bytes value) {
    recordWrite(key, entries.put(key, value));
  }

  @Override
  public void delete(Bytes key) {
    recordWrite(key, entries.remove(key));
  }

  @Override
  public Random random() {
    return random;
  }

  private void recordWrite(Bytes key, Bytes old) {
    used.add(new Footprint.Part(key, false, true));
    undo.push(() -> entries.compute(key, (unused, value) -> old));
  }
}
