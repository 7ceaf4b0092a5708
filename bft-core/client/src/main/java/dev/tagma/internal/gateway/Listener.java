package dev.tagma.internal.gateway;

import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.net.AcceptGate;
import dev.tagma.internal.util.FileLimit;
import dev.tagma.internal.util.Text;
import dev.tagma.internal.util.Warnings;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelInitializer;
import io.netty.channel.ChannelOption;
import io.netty.channel.EventLoopGroup;
import io.netty.channel.MultiThreadIoEventLoopGroup;
import io.netty.channel.nio.NioIoHandler;
import io.netty.channel.socket.nio.NioServerSocketChannel;
import io.netty.handler.flush.FlushConsolidationHandler;
import io.netty.util.concurrent.DefaultThreadFactory;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.function.BiConsumer;
import java.util.function.Consumer;

/** A gateway's port, and the one thread that runs all its connections. */
public final class Listener implements AutoCloseable {
  private static final int MIN_CONNECTIONS = 32;

  private final FileLimit.Claim claim = FileLimit.PROCESS.addPort(MIN_CONNECTIONS);
  private final EventLoopGroup loop;
  private int port;

  public Listener(String threadName) {
    loop = new MultiThreadIoEventLoopGroup(
        1, new DefaultThreadFactory(threadName), NioIoHandler.newFactory());
  }

  public ScheduledExecutorService loop() {
    return loop;
  }

  /**
   * Opens the port. A connection stays open when its client has closed its own end.
   *
   * @param admit must close the connections that are beyond {@link #connectionLimit}
   * @throws IOException if the address cannot be used, and this has been closed
   */
  public void listen(InetSocketAddress address, Consumer<Channel> admit) throws IOException {
    ChannelFuture bound = new AcceptGate(FileLimit.PROCESS::connectionsPerPort, () -> {})
        .bootstrap()
        .group(loop)
        .channel(NioServerSocketChannel.class)
        .childOption(ChannelOption.TCP_NODELAY, true)
        .childOption(ChannelOption.SO_KEEPALIVE, true)
        .childOption(ChannelOption.ALLOW_HALF_CLOSURE, true)
        .childHandler(new ChannelInitializer<>() {
          @Override
          protected void initChannel(Channel channel) {
            admit.accept(channel);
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
    port = ((InetSocketAddress) bound.channel().localAddress()).getPort();
  }

  /** Opens the port to so many clients at a time, each with an account of its memory. */
  @SuppressWarnings("FutureReturnValueIgnored") // Nothing follows from how a closing ends.
  public void listen(
      InetSocketAddress address,
      int connections,
      Memory memory,
      Warnings warnings,
      BiConsumer<Channel, Memory.Account> admit)
      throws IOException {
    listen(address, channel -> {
      int limit = connectionLimit(connections);
      if (memory.connections() < limit) {
        channel
            .pipeline()
            .addLast(new FlushConsolidationHandler(
                FlushConsolidationHandler.DEFAULT_EXPLICIT_FLUSH_AFTER_FLUSHES, true));
        admit.accept(channel, memory.open(channel));
      } else {
        warnings.warn("turned a client away, since " + limit + " are connected");
        channel.close();
      }
    });
  }

  /**
   * Returns how many clients a gateway may have: as many as it wants, if it has the descriptors.
   */
  public static int connectionLimit(int wanted) {
    return Math.min(wanted, FileLimit.PROCESS.connectionsPerPort() - AcceptGate.SPARE);
  }

  public int port() {
    return port;
  }

  public void awaitClose() throws InterruptedException {
    loop.terminationFuture().await();
  }

  /** Closes the port and every connection. Calls that have no reply yet get none. */
  @Override
  public void close() {
    loop.shutdownGracefully(0, 2, TimeUnit.SECONDS).awaitUninterruptibly();
    claim.close();
  }
}
