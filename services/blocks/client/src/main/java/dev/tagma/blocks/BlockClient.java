package dev.tagma.blocks;

import dev.tagma.internal.blocks.client.Failure;
import dev.tagma.internal.blocks.config.BlockClientFolder;
import dev.tagma.internal.blocks.session.BlockSession;
import dev.tagma.internal.calls.Admission;
import dev.tagma.internal.calls.Callbacks;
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
  private final BlockSession session;
  private final Callbacks callbacks = new Callbacks();
  private final Admission admission = new Admission();

  private BlockClient(BlockClientFolder folder) {
    session = new BlockSession(folder);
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

  /** Opens a client like {@link #connect(Path)}, which gives each block so long to be served. */
  public static BlockClient connect(Path folder, Duration timeout) {
    return new BlockClient(BlockClientFolder.read(folder).withTimeout(timeout));
  }

  /** Returns the names of the volumes, in the order of {@code blocks.yaml}. */
  public List<String> volumes() {
    return session.catalogue().names();
  }

  /**
   * Returns a volume, which needs no closing.
   *
   * @throws IllegalArgumentException if there is none of that name
   */
  public Volume volume(String name) {
    return new Volume(this, session, session.catalogue().find(name));
  }

  /** Fails the outstanding calls, without waiting for their results, and disconnects. */
  @Override
  public void close() {
    session.close();
    callbacks.close();
  }

  /** Starts a call once there is room for its bytes. */
  <T extends @Nullable Object> CompletableFuture<T> call(
      int bytes, BiConsumer<Runnable, Consumer<Failure>> start, Supplier<T> result) {
    try {
      admission.enter(bytes, callbacks);
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      return CompletableFuture.failedFuture(
          new BlockException("interrupted while too many calls were outstanding"));
    }
    CompletableFuture<T> future = callbacks.new Promise<>();
    start.accept(
        () -> end(bytes, () -> future.complete(result.get())),
        why -> end(bytes, () -> future.completeExceptionally(new BlockException(why.reason()))));
    return future;
  }

  private void end(int bytes, Runnable completion) {
    Runnable task = () -> {
      admission.leave(1, bytes);
      completion.run();
    };
    try {
      callbacks.run(task);
    } catch (RejectedExecutionException closed) {
      task.run();
    }
  }
}
