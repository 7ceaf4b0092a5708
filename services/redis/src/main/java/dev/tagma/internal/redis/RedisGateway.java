package dev.tagma.internal.redis;

import static java.nio.charset.StandardCharsets.US_ASCII;

import dev.tagma.client.TagmaClient;
import dev.tagma.internal.gateway.Access;
import dev.tagma.internal.gateway.Listener;
import dev.tagma.internal.gateway.Memory;
import dev.tagma.internal.util.Clock;
import dev.tagma.internal.util.Warnings;
import io.netty.buffer.Unpooled;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFutureListener;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;

/** Serves the key-value store to Redis clients, all of which act as one Tagma client. */
public final class RedisGateway {
  /** By default redis-py and go-redis send a command again after 5 s without a reply. */
  public static final int DEFAULT_TIMEOUT_SECONDS = 4;

  private static final String FULL = "-ERR max number of clients reached\r\n";

  private final Shared shared;
  private long lastId;

  private RedisGateway(Shared shared) {
    this.shared = shared;
  }

  /**
   * Listens, without waiting for the cluster.
   *
   * @param folder the folder of the client, which closes with the listener
   * @param timeout how long after its arrival a command is answered at the latest
   * @throws IOException if the address cannot be used
   */
  public static Listener start(Path folder, Access access, Duration timeout) throws IOException {
    Bounds bounds = Bounds.ofThisJvm(timeout);
    TagmaClient client = TagmaClient.connect(folder, bounds.clientTimeout());
    try {
      Listener listener = start(
          (request, writes) -> writes ? client.submit(request) : client.query(request),
          access,
          bounds);
      listener.alsoClose(client::close);
      return listener;
    } catch (IOException | RuntimeException e) {
      client.close();
      throw e;
    }
  }

  static Listener start(Store.Backend backend, Access access, Bounds bounds) throws IOException {
    Listener listener = new Listener("tagma-redis");
    Shared shared = new Shared(
        bounds,
        new Memory(bounds.memoryBytes()),
        new Store(backend, listener.loop(), bounds),
        new Cursors(),
        new Warnings(RedisGateway.class, Clock.SYSTEM));
    listener.listen(access, Login::greet, new RedisGateway(shared)::admit);
    return listener;
  }

  private void admit(Channel channel) {
    if (shared.memory().connections() < Listener.connectionLimit(shared.bounds().connections())) {
      Connection.serve(channel, shared, ++lastId);
    } else {
      channel
          .writeAndFlush(Unpooled.copiedBuffer(FULL, US_ASCII))
          .addListener(ChannelFutureListener.CLOSE);
    }
  }
}
