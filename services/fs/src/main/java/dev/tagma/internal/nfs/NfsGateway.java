package dev.tagma.internal.nfs;

import dev.tagma.Bytes;
import dev.tagma.client.TagmaClient;
import dev.tagma.internal.gateway.AccessPolicy;
import dev.tagma.internal.gateway.GatewayListener;
import dev.tagma.internal.gateway.memory.ConnectionMemoryBudget;
import dev.tagma.internal.text.RateLimitedLogger;
import dev.tagma.internal.time.Clock;
import java.io.IOException;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;

/**
 * The NFS gateway, which serves the replicated file system to NFS version 3 clients over TCP. The
 * cluster sees all those clients as one Tagma client. The gateway corresponds to the relay in
 * section 7.3 of the PBFT paper (Castro and Liskov, 2002).
 */
public final class NfsGateway {
  private static final int MAX_CONNECTIONS = 1_024;
  /** The pause before a call that the cluster has failed to answer is sent again. */
  private static final long RETRY_MILLIS = 1_000;

  private NfsGateway() {}

  /**
   * Starts a gateway in front of a cluster, without waiting for the cluster to be reachable. The
   * caller must close the returned listener first, and then the two Tagma clients.
   *
   * @param queries a separate Tagma client for queries. A client with outstanding commands has its
   *     queries ordered after them, so a shared client would make reads wait for writes
   * @throws IOException if the gateway cannot listen on the address
   */
  public static GatewayListener start(
      TagmaClient commands, TagmaClient queries, AccessPolicy access) throws IOException {
    return start(
        commands::submit,
        queries::query,
        access,
        ConnectionMemoryBudget.limitOfThisJvm(),
        RETRY_MILLIS);
  }

  /**
   * Starts a gateway in front of a function that answers both commands and queries. The function
   * must not block, because the gateway's only network thread calls it.
   */
  public static GatewayListener start(
      Function<Bytes, CompletableFuture<Bytes>> service, AccessPolicy access) throws IOException {
    return start(
        service::apply,
        service::apply,
        access,
        ConnectionMemoryBudget.limitOfThisJvm(),
        RETRY_MILLIS);
  }

  static GatewayListener start(
      CallForwarder.Backend commands,
      CallForwarder.Backend queries,
      AccessPolicy access,
      long memoryBytes,
      long retryMillis)
      throws IOException {
    GatewayListener listener = new GatewayListener("tagma-nfs");
    RateLimitedLogger warnings = new RateLimitedLogger(NfsGateway.class, Clock.SYSTEM);
    ConnectionMemoryBudget memory = new ConnectionMemoryBudget(memoryBytes);
    // Commands and queries may each have an eighth of the memory in flight. That stays below a
    // Tagma client's limit on outstanding bytes, at which a call would block the gateway's thread.
    CallForwarder forwarder = new CallForwarder(
        commands, queries, listener.loop(), memoryBytes / 8, retryMillis, warnings);
    listener.listen(
        access,
        RpcRejectionHandler::install,
        MAX_CONNECTIONS,
        memory,
        warnings,
        (channel, account) -> channel
            .pipeline()
            .addLast(new NfsConnection(channel, forwarder, account, memoryBytes / 32, warnings)));
    // An earlier gateway may have stopped before it had swept all garbage blocks.
    listener.loop().execute(forwarder::sweep);
    return listener;
  }
}
