package dev.tagma.internal.blocks.session;

import static java.util.Objects.requireNonNull;

import dev.tagma.Caller;
import dev.tagma.internal.blocks.Catalogue;
import dev.tagma.internal.blocks.client.Exchange;
import dev.tagma.internal.blocks.client.Failure;
import dev.tagma.internal.blocks.client.Volumes;
import dev.tagma.internal.blocks.config.BlockClientFolder;
import dev.tagma.internal.blocks.config.StoreConfig;
import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.cluster.ServerId;
import dev.tagma.internal.nbd.Exports;
import dev.tagma.internal.net.FixedTransport;
import dev.tagma.internal.util.Clock;
import java.io.IOException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.function.Consumer;

/** Runs a client's state machine on the one thread of its transport. Thread-safe. */
public final class BlockSession implements Exports, AutoCloseable {
  private final BlockClientFolder folder;
  private final FixedTransport transport;
  private final Exchange exchange;
  private final Volumes volumes;
  private boolean closed;

  /** Work for the session's thread, which must not block it, and ends in one of two calls. */
  public interface Job<T> {
    void start(Exchange exchange, Consumer<T> then, Consumer<Failure> otherwise);
  }

  /** Connects, and reconnects, in the background. */
  public BlockSession(BlockClientFolder folder) {
    this.folder = folder;
    StoreConfig config = folder.config();
    exchange = new Exchange(config.shape(), Clock.SYSTEM, folder.timeout().toMillis());
    volumes = new Volumes(exchange);
    transport = config.transport(folder.path(), folder.id());
    for (int server : config.shape().everyServer()) {
      Address address = config.servers().get(server).address();
      transport.dial(
          new ServerId(server),
          address,
          exchange,
          reason -> exchange.cannotReach(server, reason + " (" + address + ")"));
    }
    transport.repeat(Exchange.TICK_MILLIS, exchange::tick);
  }

  @Override
  public Catalogue catalogue() {
    return folder.config().catalogue();
  }

  @Override
  public boolean isReadOnly() {
    return folder.role() == Caller.Role.READ_ONLY;
  }

  @Override
  public void read(
      String volume, long offset, byte[] into, Runnable then, Consumer<Failure> otherwise) {
    post(() -> volumes.read(volume, offset, into, then, otherwise), otherwise);
  }

  @Override
  public void write(
      String volume, long offset, byte[] bytes, Runnable then, Consumer<Failure> otherwise) {
    change(() -> volumes.write(volume, offset, bytes, then, otherwise), otherwise);
  }

  @Override
  public void zero(
      String volume, long offset, long length, Runnable then, Consumer<Failure> otherwise) {
    change(() -> volumes.zero(volume, offset, length, then, otherwise), otherwise);
  }

  /**
   * Runs a job, and waits for its result.
   *
   * @throws IOException if it fails
   */
  public <T> T await(Job<T> job) throws IOException, InterruptedException {
    CompletableFuture<T> result = new CompletableFuture<>();
    Consumer<Failure> fail = why -> result.completeExceptionally(new IOException(why.reason()));
    post(() -> job.start(exchange, result::complete, fail), fail);
    try {
      return result.get();
    } catch (ExecutionException e) {
      throw new IOException(requireNonNull(e.getCause()).getMessage());
    }
  }

  /** Fails what is outstanding, and disconnects. */
  @Override
  public void close() {
    CompletableFuture<Boolean> failed = new CompletableFuture<>();
    synchronized (this) {
      if (closed) {
        return;
      }
      closed = true;
      transport.post(() -> {
        exchange.close();
        failed.complete(true);
      });
    }
    failed.join();
    transport.close();
  }

  private void change(Runnable task, Consumer<Failure> otherwise) {
    if (isReadOnly()) {
      otherwise.accept(new Failure(folder.id() + " is read-only", true));
    } else {
      post(task, otherwise);
    }
  }

  private void post(Runnable task, Consumer<Failure> otherwise) {
    synchronized (this) {
      if (!closed) {
        transport.post(task);
        return;
      }
    }
    otherwise.accept(Failure.CLOSED);
  }
}
