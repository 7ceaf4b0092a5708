package dev.tagma.internal.nfs;

import dev.tagma.Bytes;
import dev.tagma.client.TagmaClient;
import dev.tagma.internal.gateway.Access;
import dev.tagma.internal.gateway.Listener;
import dev.tagma.internal.gateway.Memory;
import dev.tagma.internal.util.Clock;
import dev.tagma.internal.util.Warnings;
import java.io.IOException;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;

/** Serves the file system to NFS clients, all of which act as one Tagma client. */
public final class NfsGateway {
  private static final int CONNECTIONS = 1_024;
  private static final long RETRY_MILLIS = 1_000;

  private NfsGateway() {}

  /**
   * Listens, without waiting for the cluster. The caller closes the clients, after the listener.
   *
   * @param queries a client of their own, since one that has commands outstanding orders its
   *     queries
   * @throws IOException if the address cannot be used
   */
  public static Listener start(TagmaClient commands, TagmaClient queries, Access access)
      throws IOException {
    return start(commands::submit, queries::query, access, Memory.limitOfThisJvm(), RETRY_MILLIS);
  }

  /** Listens for a service that takes commands and queries alike, and never blocks its caller. */
  public static Listener start(Function<Bytes, CompletableFuture<Bytes>> service, Access access)
      throws IOException {
    return start(service::apply, service::apply, access, Memory.limitOfThisJvm(), RETRY_MILLIS);
  }

  static Listener start(
      Relay.Backend commands,
      Relay.Backend queries,
      Access access,
      long memoryBytes,
      long retryMillis)
      throws IOException {
    Listener listener = new Listener("tagma-nfs");
    Warnings warnings = new Warnings(NfsGateway.class, Clock.SYSTEM);
    Memory memory = new Memory(memoryBytes);
    // That is below a client's limit, at which a call would block.
    Relay relay =
        new Relay(commands, queries, listener.loop(), memoryBytes / 8, retryMillis, warnings);
    listener.listen(
        access,
        RpcRefusal::greet,
        CONNECTIONS,
        memory,
        warnings,
        (channel, account) -> channel
            .pipeline()
            .addLast(new Connection(channel, relay, account, memoryBytes / 32, warnings)));
    // An earlier gateway may have stopped halfway.
    listener.loop().execute(relay::sweep);
    return listener;
  }
}
