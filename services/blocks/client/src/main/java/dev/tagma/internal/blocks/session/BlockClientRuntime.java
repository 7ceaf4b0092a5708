package dev.tagma.internal.blocks.session;

import static java.util.Objects.requireNonNull;

import dev.tagma.Caller;
import dev.tagma.internal.blocks.VolumeCatalogue;
import dev.tagma.internal.blocks.client.BlockClientCore;
import dev.tagma.internal.blocks.client.BlockFailure;
import dev.tagma.internal.blocks.client.VolumeIo;
import dev.tagma.internal.blocks.config.BlockClientFolder;
import dev.tagma.internal.blocks.config.BlockStoreConfig;
import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.cluster.ServerId;
import dev.tagma.internal.net.FixedTransport;
import dev.tagma.internal.time.Clock;
import java.io.IOException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.function.Consumer;

/**
 * A block client on a real network. It connects to the servers, and runs the client's state machine
 * on the single thread of its transport. Thread-safe.
 */
public final class BlockClientRuntime implements VolumeAccess, AutoCloseable {
  private final BlockClientFolder folder;
  private final FixedTransport transport;
  private final BlockClientCore core;
  private final VolumeIo volumes;
  private boolean closed;

  /**
   * A task that runs on the transport's thread. It must not block that thread, and must end by
   * calling either {@code then} or {@code otherwise}.
   */
  public interface Job<T> {
    void start(BlockClientCore core, Consumer<T> then, Consumer<BlockFailure> otherwise);
  }

  /** Creates a client, which connects to the servers, and reconnects, in the background. */
  public BlockClientRuntime(BlockClientFolder folder) {
    this.folder = folder;
    BlockStoreConfig config = folder.config();
    core =
        new BlockClientCore(config.codeParams(), Clock.SYSTEM, folder.timeout().toMillis());
    volumes = new VolumeIo(core);
    transport = config.transport(folder.path(), folder.id());
    for (int server : config.codeParams().everyServer()) {
      Address address = config.servers().get(server).address();
      transport.dial(
          new ServerId(server),
          address,
          core,
          reason -> core.cannotReach(server, reason + " (" + address + ")"));
    }
    transport.repeat(BlockClientCore.TICK_MILLIS, core::tick);
  }

  @Override
  public VolumeCatalogue catalogue() {
    return folder.config().catalogue();
  }

  @Override
  public boolean isReadOnly() {
    return folder.role() == Caller.Role.READ_ONLY;
  }

  @Override
  public void read(
      String volume, long offset, byte[] into, Runnable then, Consumer<BlockFailure> otherwise) {
    post(() -> volumes.read(volume, offset, into, then, otherwise), otherwise);
  }

  @Override
  public void write(
      String volume, long offset, byte[] bytes, Runnable then, Consumer<BlockFailure> otherwise) {
    postWrite(() -> volumes.write(volume, offset, bytes, then, otherwise), otherwise);
  }

  @Override
  public void zero(
      String volume, long offset, long length, Runnable then, Consumer<BlockFailure> otherwise) {
    postWrite(() -> volumes.zero(volume, offset, length, then, otherwise), otherwise);
  }

  /**
   * Runs a job on the transport's thread, and waits for its result.
   *
   * @throws IOException if the job fails
   */
  public <T> T await(Job<T> job) throws IOException, InterruptedException {
    CompletableFuture<T> result = new CompletableFuture<>();
    Consumer<BlockFailure> fail =
        why -> result.completeExceptionally(new IOException(why.reason()));
    post(() -> job.start(core, result::complete, fail), fail);
    try {
      return result.get();
    } catch (ExecutionException e) {
      throw new IOException(requireNonNull(e.getCause()).getMessage());
    }
  }

  /** Fails all outstanding calls, and disconnects. */
  @Override
  public void close() {
    CompletableFuture<Boolean> failed = new CompletableFuture<>();
    synchronized (this) {
      if (closed) {
        return;
      }
      closed = true;
      transport.post(() -> {
        core.close();
        failed.complete(true);
      });
    }
    failed.join();
    transport.close();
  }

  private void postWrite(Runnable task, Consumer<BlockFailure> otherwise) {
    if (isReadOnly()) {
      otherwise.accept(new BlockFailure(folder.id() + " is read-only", true));
    } else {
      post(task, otherwise);
    }
  }

  private void post(Runnable task, Consumer<BlockFailure> otherwise) {
    synchronized (this) {
      if (!closed) {
        transport.post(task);
        return;
      }
    }
    otherwise.accept(BlockFailure.CLOSED);
  }
}
