package dev.tagma.internal.redis;

import dev.tagma.Bytes;
import dev.tagma.Caller;
import dev.tagma.Transaction;
import dev.tagma.kv.KvService;
import java.time.Instant;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Optional;
import java.util.Random;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentSkipListMap;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Supplier;

/** The real key-value service on a map, with a clock and a pace that the test sets. */
final class MemoryCluster implements Store.Backend {
  final NavigableMap<Bytes, Bytes> entries = new ConcurrentSkipListMap<>();
  final AtomicLong now = new AtomicLong(1_000_000);
  final AtomicInteger commands = new AtomicInteger();
  final AtomicInteger queries = new AtomicInteger();
  final AtomicInteger timesAsked = new AtomicInteger();

  /** The calls that came while {@link #holding}. */
  final BlockingQueue<Held> held = new LinkedBlockingQueue<>();

  volatile boolean holding;

  private final KvService service = new KvService();
  private final Random random = new Random(1);

  /** A call that has not run. */
  record Held(Supplier<Bytes> operation, CompletableFuture<Bytes> result) {
    void run() {
      try {
        result.complete(operation.get());
      } catch (RuntimeException e) {
        result.completeExceptionally(e);
      }
    }
  }

  @Override
  public CompletableFuture<Bytes> call(Bytes request, boolean writes) {
    (writes ? commands : queries).incrementAndGet();
    Held call = new Held(() -> run(request, writes), new CompletableFuture<>());
    if (holding) {
      held.add(call);
    } else {
      call.run();
    }
    return call.result();
  }

  /** Runs a request, and undoes its writes if it throws. */
  synchronized Bytes run(Bytes request, boolean writes) {
    Tx tx = new Tx();
    try {
      return writes ? service.execute(request, tx) : service.query(request, tx);
    } catch (RuntimeException e) {
      tx.undo.forEach(Runnable::run);
      throw e;
    }
  }

  private final class Tx implements Transaction {
    final Deque<Runnable> undo = new ArrayDeque<>();

    @Override
    public Optional<Bytes> get(Bytes key) {
      return Optional.ofNullable(entries.get(key));
    }

    @Override
    public Iterable<Map.Entry<Bytes, Bytes>> scan(Bytes prefix, Bytes from) {
      return () -> entries.tailMap(from.compareTo(prefix) > 0 ? from : prefix).entrySet().stream()
          .takeWhile(entry -> entry.getKey().startsWith(prefix))
          .iterator();
    }

    @Override
    public Instant time() {
      timesAsked.incrementAndGet();
      return Instant.ofEpochMilli(now.get());
    }

    @Override
    public Caller client() {
      return new Caller("test", Caller.Role.READ_WRITE);
    }

    @Override
    public void put(Bytes key, Bytes value) {
      remember(key, entries.put(key, value));
    }

    @Override
    public void delete(Bytes key) {
      remember(key, entries.remove(key));
    }

    @Override
    public Random random() {
      return random;
    }

    private void remember(Bytes key, Bytes old) {
      undo.push(() -> entries.compute(key, (unused, value) -> old));
    }
  }
}
