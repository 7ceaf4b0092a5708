package dev.tagma.internal.gateway;

import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.gateway.host.SocketRow;
import dev.tagma.internal.gateway.memory.ConnectionMemoryBudget;
import dev.tagma.internal.gateway.memory.ConnectionTransfers;
import dev.tagma.internal.net.io.AcceptGate;
import dev.tagma.internal.process.FileLimit;
import dev.tagma.internal.text.RateLimitedLogger;
import dev.tagma.internal.text.Text;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelInitializer;
import io.netty.channel.ChannelOption;
import io.netty.channel.EventLoop;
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
import java.util.concurrent.TimeUnit;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** A gateway's listening port, and the single thread that runs all of its connections. */
public final class GatewayListener implements AutoCloseable {
  private static final int MIN_CONNECTIONS = 32;

  /** This port's reservation of the process's file descriptors. */
  private final FileLimit.Reservation fileReservation = FileLimit.PROCESS.addPort(MIN_CONNECTIONS);

  private final EventLoopGroup loop;
  private final List<Runnable> firstClosers = new CopyOnWriteArrayList<>();
  private final List<Runnable> closers = new CopyOnWriteArrayList<>();
  private int port;

  /**
   * Chooses the size of each read from a socket, or is null for Netty's default. It must be set
   * when a connection is accepted, because Netty keeps the allocator that a connection had at its
   * first read.
   */
  private @Nullable RecvByteBufAllocator readSizes;

  public GatewayListener(String threadName) {
    loop = new MultiThreadIoEventLoopGroup(
        1, new DefaultThreadFactory(threadName), NioIoHandler.newFactory());
  }

  public EventLoop loop() {
    return loop.next();
  }

  /**
   * Opens the port. A connection stays open when its peer closes only its own sending side.
   *
   * @param onPending receives each connection that is not admitted at once
   * @param onAdmitted receives each admitted connection. It must close the connections that exceed
   *     {@link #connectionLimit}
   * @throws IOException if the address cannot be used. This listener has then been closed
   */
  public void listen(
      AccessPolicy access, Consumer<PendingConnection> onPending, Consumer<Channel> onAdmitted)
      throws IOException {
    listen(
        access,
        AccessControl.PendingLimits.ofThisJvm(),
        SocketRow.OF_THIS_PROCESS,
        onPending,
        onAdmitted);
  }

  void listen(
      AccessPolicy access,
      AccessControl.PendingLimits limits,
      Path socketTable,
      Consumer<PendingConnection> onPending,
      Consumer<Channel> onAdmitted)
      throws IOException {
    AccessControl control;
    try {
      control = new AccessControl(access, limits, socketTable, onPending, onAdmitted);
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
            control.accept(channel, gate::recheckLimit);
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

  /**
   * Opens the port to at most {@code maxConnections} admitted peers at a time, and closes any
   * further connection. Each admitted connection gets an account in {@code memory}.
   */
  @SuppressWarnings("FutureReturnValueIgnored") // A failure to close needs no handling.
  public void listen(
      AccessPolicy access,
      Consumer<PendingConnection> onPending,
      int maxConnections,
      ConnectionMemoryBudget memory,
      RateLimitedLogger warnings,
      BiConsumer<Channel, ConnectionMemoryBudget.Account> onAdmitted)
      throws IOException {
    readSizes = ConnectionTransfers.readSizes(memory.limit(), access.tls().isPresent());
    listen(access, onPending, channel -> {
      int limit = connectionLimit(maxConnections);
      if (memory.connections() < limit) {
        channel
            .pipeline()
            .addLast(new FlushConsolidationHandler(
                FlushConsolidationHandler.DEFAULT_EXPLICIT_FLUSH_AFTER_FLUSHES, true));
        onAdmitted.accept(channel, memory.open(channel));
      } else {
        warnings.warn("turned a client away, since " + limit + " are connected");
        channel.close();
      }
    });
  }

  /**
   * Returns how many admitted connections a gateway may have: {@code wanted}, or fewer if the
   * process has too few file descriptors.
   */
  public static int connectionLimit(int wanted) {
    return Math.min(wanted, FileLimit.PROCESS.connectionsPerPort() - AcceptGate.SPARE);
  }

  /**
   * Returns when a connection was accepted, on the scale of {@code Clock.elapsedMillis}, if it was
   * admitted before anything was read from it. The peer's first bytes may have been waiting in the
   * socket since that time.
   */
  public static Optional<Long> unreadSince(Channel channel) {
    return AccessControl.unreadSince(channel);
  }

  /**
   * Adds an action that {@link #close} runs after all connections have ended. The action must be
   * safe to run twice.
   */
  public void alsoClose(Runnable closer) {
    closers.add(closer);
  }

  /**
   * Adds an action that {@link #close} runs while the listener's thread still runs. The action must
   * be safe to run twice.
   */
  public void closeFirst(Runnable closer) {
    firstClosers.add(closer);
  }

  public int port() {
    return port;
  }

  public void awaitClose() throws InterruptedException {
    loop.terminationFuture().await();
  }

  /**
   * Closes the port and every connection. Requests that have not been answered yet get no reply.
   */
  @Override
  public void close() {
    firstClosers.forEach(Runnable::run);
    loop.shutdownGracefully(0, 2, TimeUnit.SECONDS).awaitUninterruptibly();
    fileReservation.close();
    closers.forEach(Runnable::run);
  }
}
