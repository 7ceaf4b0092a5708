package dev.tagma.internal.gateway;

import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.net.AcceptGate;
import dev.tagma.internal.util.FileLimit;
import dev.tagma.internal.util.Text;
import dev.tagma.internal.util.Warnings;
import dev.tagma.internal.yaml.ConfigException;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelInitializer;
import io.netty.channel.ChannelOption;
import io.netty.channel.EventLoopGroup;
import io.netty.channel.MultiThreadIoEventLoopGroup;
import io.netty.channel.RecvByteBufAllocator;
import io.netty.channel.nio.NioIoHandler;
import io.netty.channel.socket.nio.NioServerSocketChannel;
import io.netty.handler.flush.FlushConsolidationHandler;
import io.netty.util.concurrent.DefaultThreadFactory;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** A gateway's port, and the one thread that runs all its connections. */
public final class Listener implements AutoCloseable {
  private static final int MIN_CONNECTIONS = 32;

  private final FileLimit.Claim claim = FileLimit.PROCESS.addPort(MIN_CONNECTIONS);
  private final EventLoopGroup loop;
  private final List<Runnable> closers = new CopyOnWriteArrayList<>();
  private int port;

  /** Null for Netty's default. Netty keeps to the one that a connection has at its first read. */
  private @Nullable RecvByteBufAllocator readSizes;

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
   * @param greet takes each connection that is not admitted at once
   * @param admit takes each admitted connection, and must close those that are beyond
   *     {@link #connectionLimit}
   * @throws IOException if the address cannot be used, and this has been closed
   */
  public void listen(Access access, Consumer<PendingConnection> greet, Consumer<Channel> admit)
      throws IOException {
    listen(access, AccessControl.Limits.ofThisJvm(), SocketRow.OF_THIS_PROCESS, greet, admit);
  }

  void listen(
      Access access,
      AccessControl.Limits limits,
      Path socketTable,
      Consumer<PendingConnection> greet,
      Consumer<Channel> admit)
      throws IOException {
    AccessControl control;
    try {
      control = new AccessControl(access, limits, socketTable, greet, admit);
    } catch (ConfigException e) {
      close();
      throw e;
    }
    alsoClose(control::close);
    InetSocketAddress address = access.address();
    AcceptGate gate = new AcceptGate(
        () -> control.isFull() ? 0 : FileLimit.PROCESS.connectionsPerPort(), () -> {});
    ChannelFuture bound = gate.bootstrap()
        .group(loop)
        .channel(NioServerSocketChannel.class)
        .childOption(ChannelOption.TCP_NODELAY, true)
        .childOption(ChannelOption.SO_KEEPALIVE, true)
        .childOption(ChannelOption.ALLOW_HALF_CLOSURE, true)
        .childOption(ChannelOption.AUTO_READ, false)
        .childOption(ChannelOption.RECVBUF_ALLOCATOR, readSizes)
        .childHandler(new ChannelInitializer<>() {
          @Override
          protected void initChannel(Channel channel) {
            control.accept(channel, gate::review);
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
      Access access,
      Consumer<PendingConnection> greet,
      int connections,
      Memory memory,
      Warnings warnings,
      BiConsumer<Channel, Memory.Account> admit)
      throws IOException {
    readSizes = Transfers.readSizes(memory.limit(), access.tls().isPresent());
    listen(access, greet, channel -> {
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

  /**
   * Returns when a connection was accepted, by {@code Clock.elapsedMillis}, if it has been admitted
   * without being read. What its client has sent may have waited since then.
   */
  public static Optional<Long> unreadSince(Channel channel) {
    return AccessControl.unreadSince(channel);
  }

  /** Adds a step to {@link #close}, after the connections have ended. It may be run twice. */
  public void alsoClose(Runnable closer) {
    closers.add(closer);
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
    closers.forEach(Runnable::run);
  }
}
