package dev.tagma.blocks;

import dev.tagma.internal.blocks.client.BlockFailure;
import dev.tagma.internal.blocks.config.BlockClientFolder;
import dev.tagma.internal.blocks.session.BlockClientRuntime;
import dev.tagma.internal.calls.CallbackExecutor;
import dev.tagma.internal.calls.InFlightLimiter;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.RejectedExecutionException;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * A connection to a block store.
 *
 * <pre>{@code
 * try (BlockClient client = BlockClient.connect(Path.of("b/client"))) {
 *   Volume disk = client.volume("disk");
 *   disk.write(4096, Bytes.utf8("hello")).join();
 *   Bytes hello = disk.read(4096, 5).join();
 * }
 * }</pre>
 *
 * <p>A client is thread-safe, and is fastest when it is shared and many calls are outstanding. With
 * 262,144 calls or 64 MiB outstanding, a further call blocks until there is room. One thread
 * completes all its futures, so a callback should not block; calls made from a callback never do.
 */
public final class BlockClient implements AutoCloseable {
  private final BlockClientRuntime runtime;
  private final CallbackExecutor callbacks = new CallbackExecutor();
  private final InFlightLimiter inFlightLimiter = new InFlightLimiter();

  private BlockClient(BlockClientFolder folder) {
    runtime = new BlockClientRuntime(folder);
  }

  /**
   * Opens a client, with the timeout of its {@code client.yaml}. This does not wait for the
   * servers: it connects, and reconnects, in the background.
   *
   * @param folder a client folder, such as {@code DIR/client} after {@code tagma blocks init DIR}.
   *     Any number of processes may use one at the same time
   * @throws IllegalArgumentException if the folder's settings or keys cannot be used
   */
  public static BlockClient connect(Path folder) {
    return new BlockClient(BlockClientFolder.read(folder));
  }

  /**
   * Opens a client as {@link #connect(Path)} does, but with the given timeout for the read or the
   * write of one block.
   */
  public static BlockClient connect(Path folder, Duration timeout) {
    return new BlockClient(BlockClientFolder.read(folder).withTimeout(timeout));
  }

  /** Returns the names of the volumes, in the order of {@code blocks.yaml}. */
  public List<String> volumes() {
    return runtime.catalogue().names();
  }

  /**
   * Returns the volume with this name, ignoring case. A volume needs no closing.
   *
   * @throws IllegalArgumentException if the store has no volume of that name
   */
  public Volume volume(String name) {
    return new Volume(this, runtime, runtime.catalogue().find(name));
  }

  /** Fails the outstanding calls, without waiting for their results, and disconnects. */
  @Override
  public void close() {
    runtime.close();
    callbacks.close();
  }

  /**
   * Waits until the limits on outstanding calls leave room for {@code bytes}, and then starts a
   * call. The returned future completes on the callback thread.
   */
  <T extends @Nullable Object> CompletableFuture<T> call(
      int bytes, BiConsumer<Runnable, Consumer<BlockFailure>> start, Supplier<T> result) {
    try {
      inFlightLimiter.acquire(bytes, callbacks);
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      return CompletableFuture.failedFuture(
          new BlockException("interrupted while too many calls were outstanding"));
    }
    CompletableFuture<T> future = callbacks.new DeadlockSafeFuture<>();
    start.accept(
        () -> completeCall(bytes, () -> future.complete(result.get())),
        why -> completeCall(
            bytes, () -> future.completeExceptionally(new BlockException(why.reason()))));
    return future;
  }

  /**
   * Releases a call's room and completes its future. This happens on the callback thread, or on the
   * calling thread if the client has been closed.
   */
  private void completeCall(int bytes, Runnable completion) {
    Runnable task = () -> {
      inFlightLimiter.release(1, bytes);
      completion.run();
    };
    try {
      callbacks.run(task);
    } catch (RejectedExecutionException closed) {
      task.run();
    }
  }
}
