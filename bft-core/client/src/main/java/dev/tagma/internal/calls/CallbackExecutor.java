package dev.tagma.internal.calls;

import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.jspecify.annotations.Nullable;

/**
 * The thread that completes a client's futures. It is separate from the network thread, so that a
 * slow callback of the application cannot delay the network.
 */
public final class CallbackExecutor {
  private volatile @Nullable Thread thread;

  // The executor's queue needs no bound of its own, because the client limits its outstanding
  // calls.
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

  /** Ends the thread once it has run the tasks that are already queued. */
  public void close() {
    executor.shutdown();
  }

  /**
   * A future that throws if the callback thread waits for it while it is incomplete. Only that
   * thread can complete the future, so the wait would never end.
   */
  public class DeadlockSafeFuture<T extends @Nullable Object> extends CompletableFuture<T> {
    @Override
    public <U> CompletableFuture<U> newIncompleteFuture() {
      return new DeadlockSafeFuture<>();
    }

    @Override
    public T get() throws InterruptedException, ExecutionException {
      failIfWaitWouldDeadlock();
      return super.get();
    }

    @Override
    public T get(long timeout, TimeUnit unit)
        throws InterruptedException, ExecutionException, TimeoutException {
      failIfWaitWouldDeadlock();
      return super.get(timeout, unit);
    }

    @Override
    public T join() {
      failIfWaitWouldDeadlock();
      return super.join();
    }

    private void failIfWaitWouldDeadlock() {
      if (isCurrentThread() && !isDone()) {
        throw new IllegalStateException(
            "a callback cannot wait for another call of the same client; use thenCompose, or an async callback");
      }
    }
  }
}
