package dev.tagma.internal.redis;

import dev.tagma.Bytes;
import dev.tagma.internal.testing.MapTransaction;
import dev.tagma.kv.KvService;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Supplier;

/**
 * A fake cluster that runs the real key-value service on an in-memory map. The test sets its time,
 * and can hold calls and run them later.
 */
public final class InMemoryCluster implements RequestSubmitter.Backend {
  final MapTransaction tx = new MapTransaction();
  final AtomicInteger commands = new AtomicInteger();
  final AtomicInteger queries = new AtomicInteger();

  /**
   * The calls that arrived while {@link #holding} was set. They run only when the test runs them.
   */
  public final BlockingQueue<HeldCall> held = new LinkedBlockingQueue<>();

  /** Whether new calls are queued in {@link #held}, instead of running at once. */
  public volatile boolean holding;

  private final KvService service = new KvService();

  /** A call that has been received, and runs when the test calls {@link #run}. */
  public record HeldCall(Supplier<Bytes> operation, CompletableFuture<Bytes> result) {
    public void run() {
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
    HeldCall call = new HeldCall(() -> run(request, writes), new CompletableFuture<>());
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
