package dev.tagma.internal.redis;

import dev.tagma.Bytes;
import dev.tagma.internal.client.CallOutcome;
import dev.tagma.internal.message.Operation;
import dev.tagma.internal.testing.MapTransaction;
import dev.tagma.kv.KvService;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;
import java.util.function.Supplier;

/**
 * A fake cluster that runs the real key-value service on an in-memory map. The test sets its time,
 * and can hold calls and run them later.
 */
public final class InMemoryCluster {
  final MapTransaction tx = new MapTransaction();
  final AtomicInteger commands = new AtomicInteger();
  final AtomicInteger queries = new AtomicInteger();

  /**
   * The calls that arrived while {@link #holding} was set. They run only when the test runs them.
   */
  public final BlockingQueue<HeldCall> held = new LinkedBlockingQueue<>();

  /** Whether new calls are queued in {@link #held}, instead of running at once. */
  public volatile boolean holding;

  volatile boolean triesOneRoundReads = true;

  private final KvService service = new KvService();

  /**
   * A call that has been received, and runs when the test calls {@link #run}.
   *
   * @param client identifies the client that made the call
   */
  public record HeldCall(
      Object client, Supplier<Bytes> operation, CompletableFuture<CallOutcome> result) {
    public void run() {
      try {
        result.complete(new CallOutcome.Done(operation.get()));
      } catch (RuntimeException e) {
        result.complete(new CallOutcome.Threw(String.valueOf(e.getMessage())));
      }
    }
  }

  /** Returns a new client, whose outcomes are delivered on {@code loop}. */
  ClusterClient newClient(Executor loop) {
    return new ClusterClient() {
      @Override
      @SuppressWarnings("FutureReturnValueIgnored") // It fails only after shutdown.
      public void call(Operation operation, Consumer<CallOutcome> onOutcome) {
        receive(this, operation.payload(), operation.kind() == Operation.Kind.COMMAND)
            .thenAcceptAsync(onOutcome, loop);
      }

      @Override
      public void flush() {}

      @Override
      public boolean triesOneRoundReads() {
        return triesOneRoundReads;
      }
    };
  }

  private CompletableFuture<CallOutcome> receive(
      ClusterClient client, Bytes request, boolean writes) {
    (writes ? commands : queries).incrementAndGet();
    HeldCall call = new HeldCall(client, () -> run(request, writes), new CompletableFuture<>());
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
