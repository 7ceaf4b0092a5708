package dev.tagma.internal.redis;

import static java.nio.charset.StandardCharsets.US_ASCII;

import dev.tagma.client.TagmaClient;
import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.util.Clock;
import dev.tagma.internal.util.Text;
import dev.tagma.internal.util.Warnings;
import io.netty.bootstrap.ServerBootstrap;
import io.netty.buffer.Unpooled;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelFutureListener;
import io.netty.channel.ChannelInitializer;
import io.netty.channel.ChannelOption;
import io.netty.channel.EventLoopGroup;
import io.netty.channel.MultiThreadIoEventLoopGroup;
import io.netty.channel.nio.NioIoHandler;
import io.netty.channel.socket.nio.NioServerSocketChannel;
import io.netty.util.concurrent.DefaultThreadFactory;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.concurrent.TimeUnit;

/** Serves the key-value store to Redis clients, all of which act as one Tagma client. */
public final class RedisGateway implements AutoCloseable {
  private static final String FULL = "-ERR max number of clients reached\r\n";

  private final EventLoopGroup loop = new MultiThreadIoEventLoopGroup(
      1, new DefaultThreadFactory("tagma-redis"), NioIoHandler.newFactory());
  private final Shared shared;
  private final Channel listener;
  private long lastId;

  RedisGateway(Store.Backend backend, InetSocketAddress address, Bounds bounds) throws IOException {
    shared = new Shared(
        bounds,
        new Memory(bounds.memoryBytes()),
        new Store(backend, loop, bounds),
        new Cursors(),
        new Warnings(RedisGateway.class, Clock.SYSTEM));
    ChannelFuture bound = new ServerBootstrap()
        .group(loop)
        .channel(NioServerSocketChannel.class)
        .option(ChannelOption.SO_REUSEADDR, true)
        .childOption(ChannelOption.TCP_NODELAY, true)
        .childOption(ChannelOption.SO_KEEPALIVE, true)
        .childOption(ChannelOption.ALLOW_HALF_CLOSURE, true)
        .childHandler(new ChannelInitializer<>() {
          @Override
          protected void initChannel(Channel channel) {
            admit(channel);
          }
        })
        .bind(address)
        .awaitUninterruptibly();
    if (!bound.isSuccess()) {
      close();
      throw new IOException(
          "cannot listen on " + new Address(address.getHostString(), address.getPort()) + ": "
              + Text.reason(bound.cause()));
    }
    listener = bound.channel();
  }

  /**
   * Listens, without waiting for the cluster. The caller closes the client, after the gateway.
   *
   * @throws IOException if the address cannot be used
   */
  public static RedisGateway start(TagmaClient client, InetSocketAddress address)
      throws IOException {
    return new RedisGateway(
        (request, writes) -> writes ? client.submit(request) : client.query(request),
        address,
        Bounds.ofThisJvm());
  }

  public int port() {
    return ((InetSocketAddress) listener.localAddress()).getPort();
  }

  public void awaitClose() throws InterruptedException {
    loop.terminationFuture().await();
  }

  /** Closes the port and every connection. Commands that have no reply yet get none. */
  @Override
  public void close() {
    loop.shutdownGracefully(0, 2, TimeUnit.SECONDS).awaitUninterruptibly();
  }

  private void admit(Channel channel) {
    if (shared.memory().connections() < shared.bounds().connections()) {
      Connection.serve(channel, shared, ++lastId);
    } else {
      channel
          .writeAndFlush(Unpooled.copiedBuffer(FULL, US_ASCII))
          .addListener(ChannelFutureListener.CLOSE);
    }
  }
}
