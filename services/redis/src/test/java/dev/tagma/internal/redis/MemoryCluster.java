package dev.tagma.internal.redis;

import dev.tagma.Bytes;
import dev.tagma.internal.testing.MapTransaction;
import dev.tagma.kv.KvService;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Supplier;

/** The real key-value service on a map, with a clock and a pace that the test sets. */
final class MemoryCluster implements Store.Backend {
  final MapTransaction tx = new MapTransaction();
  final AtomicInteger commands = new AtomicInteger();
  final AtomicInteger queries = new AtomicInteger();

  /** The calls that came while {@link #holding}. */
  final BlockingQueue<Held> held = new LinkedBlockingQueue<>();

  volatile boolean holding;

  private final KvService service = new KvService();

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

  Bytes run(Bytes request, boolean writes) {
    return tx.run(() -> writes ? service.execute(request, tx) : service.query(request, tx));
  }
}
