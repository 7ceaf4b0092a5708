package dev.tagma.client;

import dev.tagma.Bytes;
import dev.tagma.internal.calls.CallbackExecutor;
import dev.tagma.internal.calls.InFlightLimiter;
import dev.tagma.internal.client.Call;
import dev.tagma.internal.client.CallOutcome;
import dev.tagma.internal.client.ClientCore;
import dev.tagma.internal.client.ClientFolder;
import dev.tagma.internal.client.EpochTrackingTransport;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.message.Operation;
import dev.tagma.internal.net.Transport;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * A connection to a cluster.
 *
 * <pre>{@code
 * try (TagmaClient client = TagmaClient.connect(Path.of("c/client"))) {
 *   Bytes result = client.submit(Bytes.utf8("command")).join();
 * }
 * }</pre>
 *
 * <p>A client is thread-safe, and is fastest when it is shared and many calls are outstanding. Its
 * calls take effect in the order in which they were made, queries too, and each command at most
 * once. With 262,144 calls or 64 MiB outstanding, a further call blocks until there is room.
 *
 * <p>Every future completes within the timeout: with a result that enough replicas agree on, or
 * with a {@link TagmaException}. Cancelling a future does not withdraw its call. One thread of the
 * client completes all its futures, so a callback should not block. A call made from a callback
 * never blocks, even at the limit of outstanding calls.
 *
 * <p>A client follows the cluster through changes of its replicas, keys and protocol. It checks the
 * certificate of each change, and records the change in its folder if that folder is writable.
 */
public final class TagmaClient implements AutoCloseable {

  private final Transport transport;
  private final ClientCore core;
  private final CallbackExecutor callbacks = new CallbackExecutor();
  private final InFlightLimiter limiter = new InFlightLimiter();

  /** Guards {@link #incoming} and {@link #closed}. */
  private final Object lock = new Object();

  /** Calls that the application has made, and that the network thread has not taken yet. */
  private List<ApplicationCall> incoming = new ArrayList<>();

  private boolean closed;

  /**
   * Calls that have an outcome, but have not been passed to the callback thread yet. Only the
   * network thread uses this list.
   */
  private List<ApplicationCall> finished = new ArrayList<>();

  private final long timeoutMillis;

  private TagmaClient(ClientFolder folder, Duration timeout) {
    timeoutMillis = ClientFolder.checkTimeout(timeout).toMillis();
    EpochTrackingTransport tracking = new EpochTrackingTransport(folder);
    transport = tracking.transport();
    core = tracking.start();
  }

  /**
   * Opens a client, with the timeout from the folder's {@code client.yaml}. This method does not
   * wait for the replicas: the client connects, and reconnects, in the background.
   *
   * @param folder a client folder, such as {@code DIR/client} after {@code tagma init DIR}. Any
   *     number of processes may use one folder at the same time
   * @throws IllegalArgumentException if the folder's settings or keys cannot be used
   */
  public static TagmaClient connect(Path folder) {
    ClientFolder settings = ClientFolder.read(folder);
    return new TagmaClient(settings, settings.timeout());
  }

  /**
   * Opens a client as {@link #connect(Path)} does, except that its calls fail after
   * {@code timeout}.
   */
  public static TagmaClient connect(Path folder, Duration timeout) {
    return new TagmaClient(ClientFolder.read(folder), timeout);
  }

  /**
   * Runs a command through {@link dev.tagma.Service#execute}.
   *
   * @param command up to 4 MiB
   */
  public CompletableFuture<Bytes> submit(Bytes command) {
    return call(new Operation(Operation.Kind.COMMAND, command));
  }

  /**
   * Runs a query through {@link dev.tagma.Service#query}. The query sees every command that
   * completed before this call, and every earlier command of this client. It takes one round trip
   * if enough replicas give the same answer, which for most protocols means all of them. Otherwise
   * it is ordered like a command.
   *
   * @param query up to 4 MiB
   */
  public CompletableFuture<Bytes> query(Bytes query) {
    return call(new Operation(Operation.Kind.QUERY, query));
  }

  /** Fails the outstanding calls, without waiting for their results, and disconnects. */
  @Override
  public void close() {
    synchronized (lock) {
      if (closed) {
        return;
      }
      closed = true;
    }
    CompletableFuture<Boolean> failed = new CompletableFuture<>();
    transport.post(() -> {
      core.close();
      deliverFinished();
      failed.complete(true);
    });
    failed.join();
    transport.close();
    callbacks.close();
  }

  private CompletableFuture<Bytes> call(Operation operation) {
    int size = operation.payload().size();
    if (size > Limits.PAYLOAD_BYTES) {
      return refused(Limits.overLimitMessage("a request", size, Limits.PAYLOAD_BYTES));
    }
    try {
      limiter.acquire(size, callbacks);
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      return refused("interrupted while too many calls were outstanding");
    }
    ApplicationCall request = new ApplicationCall(operation);
    synchronized (lock) {
      if (!closed) {
        incoming.add(request);
        if (incoming.size() == 1) {
          transport.post(this::submitIncoming);
        }
        return request.future;
      }
    }
    limiter.release(1, size);
    return refused("the client is closed");
  }

  private static CompletableFuture<Bytes> refused(String reason) {
    return CompletableFuture.failedFuture(
        new NotExecutedException("not executed: " + reason, List.of(), false));
  }

  /** Passes the application's new calls to the core. It runs on the network thread. */
  private void submitIncoming() {
    List<ApplicationCall> taken;
    synchronized (lock) {
      taken = incoming;
      incoming = new ArrayList<>();
    }
    core.submit(taken, timeoutMillis);
  }

  /**
   * Has the callback thread complete the futures of all finished calls, in one task. It runs on the
   * network thread.
   */
  private void deliverFinished() {
    List<ApplicationCall> done = finished;
    if (done.isEmpty()) {
      return;
    }
    finished = new ArrayList<>();
    callbacks.run(() -> {
      long bytes = 0;
      for (ApplicationCall request : done) {
        bytes += request.operation().payload().size();
      }
      limiter.release(done.size(), bytes);
      done.forEach(ApplicationCall::complete);
    });
  }

  /** A call that the application has made, with the future that the application holds. */
  private final class ApplicationCall extends Call {
    final CompletableFuture<Bytes> future = callbacks.new DeadlockSafeFuture<>();
    private @Nullable CallOutcome outcome;

    ApplicationCall(Operation operation) {
      super(operation);
    }

    @Override
    protected void onOutcome(CallOutcome result) {
      outcome = result;
      finished.add(this);
      if (finished.size() == 1) {
        transport.post(TagmaClient.this::deliverFinished);
      }
    }

    void complete() {
      if (outcome instanceof CallOutcome.Done done) {
        future.complete(done.result());
      } else if (outcome instanceof CallOutcome.Threw threw) {
        future.completeExceptionally(new ServiceException(threw.message()));
      } else if (outcome instanceof CallOutcome.NotExecuted notExecuted) {
        future.completeExceptionally(new NotExecutedException(
            "not executed: " + notExecuted.reason(),
            ids(notExecuted.silent()),
            notExecuted.isDenied()));
      } else if (outcome instanceof CallOutcome.Unknown unknown) {
        future.completeExceptionally(new OutcomeUnknownException(
            "outcome unknown: " + unknown.reason(), ids(unknown.silent())));
      }
    }

    private static List<Integer> ids(List<ReplicaId> replicas) {
      return replicas.stream().map(ReplicaId::index).toList();
    }
  }
}
