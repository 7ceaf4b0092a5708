package dev.tagma.client;

import dev.tagma.Bytes;
import dev.tagma.internal.calls.Admission;
import dev.tagma.internal.calls.Callbacks;
import dev.tagma.internal.client.Call;
import dev.tagma.internal.client.ClientCore;
import dev.tagma.internal.client.ClientFolder;
import dev.tagma.internal.client.Follower;
import dev.tagma.internal.client.Outcome;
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
 * client completes all its futures, so a callback should not block; calls made from a callback
 * never do.
 *
 * <p>A client follows the cluster through changes of its replicas, keys and protocol, by proofs
 * that it checks. It records them in its folder if it may write there.
 */
public final class TagmaClient implements AutoCloseable {

  private final Transport transport;
  private final ClientCore core;
  private final Callbacks callbacks = new Callbacks();
  private final Admission admission = new Admission();

  /** Guards the two fields below it. */
  private final Object lock = new Object();

  private List<Request> incoming = new ArrayList<>();
  private boolean closed;

  /** Calls that have an outcome, and are not yet with the callback thread. Network thread only. */
  private List<Request> finished = new ArrayList<>();

  private final long timeoutMillis;

  private TagmaClient(ClientFolder folder, Duration timeout) {
    timeoutMillis = ClientFolder.checkTimeout(timeout).toMillis();
    Follower follower = new Follower(folder);
    transport = follower.transport();
    core = follower.start();
  }

  /**
   * Opens a client, with the timeout of its {@code client.yaml}. This does not wait for the
   * replicas: it connects, and reconnects, in the background.
   *
   * @param folder a client folder, such as {@code DIR/client} after {@code tagma init DIR}. Any
   *     number of processes may use one at the same time
   * @throws IllegalArgumentException if the folder's settings or keys cannot be used
   */
  public static TagmaClient connect(Path folder) {
    ClientFolder settings = ClientFolder.read(folder);
    return new TagmaClient(settings, settings.timeout());
  }

  /** Opens a client like {@link #connect(Path)}, whose calls fail after {@code timeout}. */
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
   * Asks a query through {@link dev.tagma.Service#query}. It sees every command that completed
   * before this call, and every earlier command of this client. It takes one round trip when all
   * replicas give the same answer, and is ordered like a command otherwise.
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
      handOver();
      failed.complete(true);
    });
    failed.join();
    transport.close();
    callbacks.close();
  }

  private CompletableFuture<Bytes> call(Operation operation) {
    int size = operation.payload().size();
    if (size > Limits.PAYLOAD_BYTES) {
      return refused(Limits.excess("a request", size, Limits.PAYLOAD_BYTES));
    }
    try {
      admission.enter(size, callbacks);
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      return refused("interrupted while too many calls were outstanding");
    }
    Request request = new Request(operation);
    synchronized (lock) {
      if (!closed) {
        incoming.add(request);
        if (incoming.size() == 1) {
          transport.post(this::takeIncoming);
        }
        return request.future;
      }
    }
    admission.leave(1, size);
    return refused("the client is closed");
  }

  private static CompletableFuture<Bytes> refused(String reason) {
    return CompletableFuture.failedFuture(
        new NotExecutedException("not executed: " + reason, List.of(), false));
  }

  private void takeIncoming() {
    List<Request> taken;
    synchronized (lock) {
      taken = incoming;
      incoming = new ArrayList<>();
    }
    core.submit(taken, timeoutMillis);
  }

  private void handOver() {
    List<Request> done = finished;
    if (done.isEmpty()) {
      return;
    }
    finished = new ArrayList<>();
    callbacks.run(() -> {
      long bytes = 0;
      for (Request request : done) {
        bytes += request.operation().payload().size();
      }
      admission.leave(done.size(), bytes);
      done.forEach(Request::complete);
    });
  }

  private final class Request extends Call {
    final CompletableFuture<Bytes> future = callbacks.new Promise<>();
    private @Nullable Outcome outcome;

    Request(Operation operation) {
      super(operation);
    }

    @Override
    protected void onOutcome(Outcome result) {
      outcome = result;
      finished.add(this);
      if (finished.size() == 1) {
        transport.post(TagmaClient.this::handOver);
      }
    }

    void complete() {
      if (outcome instanceof Outcome.Done done) {
        future.complete(done.result());
      } else if (outcome instanceof Outcome.Threw threw) {
        future.completeExceptionally(new ServiceException(threw.message()));
      } else if (outcome instanceof Outcome.NotExecuted not) {
        future.completeExceptionally(new NotExecutedException(
            "not executed: " + not.reason(), ids(not.silent()), not.isDenied()));
      } else if (outcome instanceof Outcome.Unknown unknown) {
        future.completeExceptionally(new OutcomeUnknownException(
            "outcome unknown: " + unknown.reason(), ids(unknown.silent())));
      }
    }

    private static List<Integer> ids(List<ReplicaId> replicas) {
      return replicas.stream().map(ReplicaId::index).toList();
    }
  }
}
