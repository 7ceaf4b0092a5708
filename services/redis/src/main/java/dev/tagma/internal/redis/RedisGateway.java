package dev.tagma.internal.redis;

import static java.nio.charset.StandardCharsets.US_ASCII;

import dev.tagma.client.TagmaClient;
import dev.tagma.internal.gateway.Listener;
import dev.tagma.internal.gateway.Memory;
import dev.tagma.internal.util.Clock;
import dev.tagma.internal.util.Warnings;
import io.netty.buffer.Unpooled;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFutureListener;
import java.io.IOException;
import java.net.InetSocketAddress;

/** Serves the key-value store to Redis clients, all of which act as one Tagma client. */
public final class RedisGateway {
  private static final String FULL = "-ERR max number of clients reached\r\n";

  private final Shared shared;
  private long lastId;

  private RedisGateway(Shared shared) {
    this.shared = shared;
  }

  /**
   * Listens, without waiting for the cluster. The caller closes the client, after the listener.
   *
   * @throws IOException if the address cannot be used
   */
  public static Listener start(TagmaClient client, InetSocketAddress address) throws IOException {
    return start(
        (request, writes) -> writes ? client.submit(request) : client.query(request),
        address,
        Bounds.ofThisJvm());
  }

  static Listener start(Store.Backend backend, InetSocketAddress address, Bounds bounds)
      throws IOException {
    Listener listener = new Listener("tagma-redis");
    Shared shared = new Shared(
        bounds,
        new Memory(bounds.memoryBytes()),
        new Store(backend, listener.loop(), bounds),
        new Cursors(),
        new Warnings(RedisGateway.class, Clock.SYSTEM));
    listener.listen(address, new RedisGateway(shared)::admit);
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
