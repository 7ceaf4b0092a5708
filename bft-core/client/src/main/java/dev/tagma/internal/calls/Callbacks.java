package dev.tagma.internal.calls;

import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.jspecify.annotations.Nullable;

/**
 * The thread that completes a client's futures, so that what an application chains to them cannot
 * hold up the network.
 */
public final class Callbacks {
  private volatile @Nullable Thread thread;

  // Its queue is bounded by the client's limit of outstanding calls.
  private final ExecutorService executor = Executors.newSingleThreadExecutor(task -> {
    Thread created = new Thread(task, "tagma-callbacks");
    created.setDaemon(true);
    thread = created;
    return created;
  });

  boolean isCurrentThread() {
    return Thread.currentThread().equals(thread);
  }

  public void run(Runnable task) {
    executor.execute(task);
  }

  /** Ends the thread once it has run what waits. */
  public void close() {
    executor.shutdown();
  }

  /** A future that refuses to be waited for on the one thread that could complete it. */
  public class Promise<T extends @Nullable Object> extends CompletableFuture<T> {
    @Override
    public <U> CompletableFuture<U> newIncompleteFuture() {
      return new Promise<>();
    }

    @Override
    public T get() throws InterruptedException, ExecutionException {
      refuseDeadlock();
      return super.get();
    }

    @Override
    public T get(long timeout, TimeUnit unit)
        throws InterruptedException, ExecutionException, TimeoutException {
      refuseDeadlock();
      return super.get(timeout, unit);
    }

    @Override
    public T join() {
      refuseDeadlock();
      return super.join();
    }

    private void refuseDeadlock() {
      if (isCurrentThread() && !isDone()) {
        throw new IllegalStateException(
            "a callback cannot wait for another call of the same client; use thenCompose, or an async callback");
      }
    }
  }
}
