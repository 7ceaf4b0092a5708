package dev.tagma.internal.net;

import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.crypto.TlsKey;
import dev.tagma.internal.net.io.EventLoopLease;
import dev.tagma.internal.net.io.EventLoops;
import dev.tagma.internal.net.tls.PeerDirectory;
import dev.tagma.internal.net.tls.Tls;
import dev.tagma.internal.process.FileLimit;
import dev.tagma.internal.text.RateLimitedLogger;
import dev.tagma.internal.text.Text;
import dev.tagma.internal.time.Clock;
import io.netty.bootstrap.Bootstrap;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelHandler;
import io.netty.channel.ChannelInitializer;
import io.netty.channel.ChannelOption;
import io.netty.channel.EventLoopGroup;
import io.netty.channel.WriteBufferWaterMark;
import io.netty.channel.group.ChannelGroup;
import io.netty.channel.group.DefaultChannelGroup;
import io.netty.handler.ssl.SslHandler;
import io.netty.handler.timeout.IdleStateHandler;
import io.netty.util.concurrent.Future;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * The part of a transport that listens, dials and dials again, on the transport's event loops.
 * {@link Transport} and {@link FixedTransport} are both built on it.
 */
final class ConnectionManager {
  private static final int CONNECT_MILLIS = 3_000;
  private static final long CLOSE_MILLIS = 2_000;
  private static final long REDIAL_MILLIS = 100;
  private static final long REDIAL_AFTER_FAULT_MILLIS = 1_000;
  private static final WriteBufferWaterMark SOCKET_BACKLOG =
      new WriteBufferWaterMark(128 << 10, 256 << 10);

  private final EventLoopLease lease;
  private final FileLimit files;
  private final EventLoopGroup loops;
  private final AtomicBoolean closed = new AtomicBoolean();
  private final Queue<Future<?>> repeated = new ConcurrentLinkedQueue<>();
  private final Queue<PortLimits> ports = new ConcurrentLinkedQueue<>();
  private final RateLimitedLogger warnings = new RateLimitedLogger(Transport.class, Clock.SYSTEM);

  /**
   * The threads that resolve host names, which blocks and so must not happen on an event loop.
   * There are at most two for each peer.
   */
  private final ExecutorService resolver = Executors.newCachedThreadPool(task -> {
    Thread thread = new Thread(task, "tagma-resolve");
    thread.setDaemon(true);
    return thread;
  });

  /**
   * The connections that were made with one {@link PeerDirectory}, and the TLS settings that they
   * share. A cluster's transport has one group for each epoch.
   */
  record ConnectionGroup(PeerDirectory directory, Tls tls, ChannelGroup channels) {}

  ConnectionManager(EventLoopLease lease, FileLimit files) {
    this.files = files;
    this.lease = lease;
    loops = lease.loops();
  }

  ConnectionGroup newGroup(PeerDirectory directory, Principal self, TlsKey key) {
    return new ConnectionGroup(
        directory,
        new Tls(directory, key, !(self instanceof ClientId)),
        new DefaultChannelGroup(loops.next(), true));
  }

  /**
   * Starts accepting connections at an address.
   *
   * @param interceptors supplies handlers that see each connection before its
   *     {@link PeerConnection} does, and that may take it over
   */
  void listen(
      Address address, PeerConnection.Context context, Supplier<List<ChannelHandler>> interceptors)
      throws IOException {
    PortLimits limits = new PortLimits(files, context.directory(), warnings);
    ports.add(limits);
    Consumer<Channel> onAccepted = channel -> {
      SslHandler tls = channel.pipeline().get(SslHandler.class);
      tls.handshakeFuture().addListener(handshake -> {
        if (handshake.isSuccess()) {
          limits.onHandshakeDone(channel, Tls.peerCertificate(tls));
        }
      });
      interceptors.get().forEach(channel.pipeline()::addLast);
      limits.onAccepted(channel);
    };
    EventLoops.listen(
        loops, address, limits.gate(), pipeline(context, null, onAccepted, disconnect -> {
          if (disconnect.fault()) {
            warnings.warn(
                "closed the connection of " + disconnect.peer() + ": " + disconnect.reason());
          }
        }));
  }

  /**
   * Keeps a connection to a peer, dialling again whenever it fails or ends, until the transport
   * closes or enters a later epoch. Each time, {@code unreachable} is called with the reason,
   * unless the connection serves only to learn the peer's epoch (see
   * {@code PeerConnection.isEpochProbe}).
   */
  void dial(
      Principal peer,
      Address address,
      PeerConnection.Context context,
      Consumer<String> unreachable) {
    new Dialler(peer, address, context, unreachable).dial();
  }

  /**
   * Resolves an address on a background thread, and passes the result to {@code then} on an event
   * loop. The result is unresolved if the host name is not known.
   */
  void resolve(Address address, Consumer<InetSocketAddress> then) {
    EventLoops.post(resolver, () -> {
      InetSocketAddress remote = new InetSocketAddress(address.host(), address.port());
      post(() -> then.accept(remote));
    });
  }

  ChannelFuture connect(InetSocketAddress remote, ChannelHandler initializer) {
    return new Bootstrap()
        .group(loops)
        .channel(EventLoops.socket(loops))
        .option(ChannelOption.CONNECT_TIMEOUT_MILLIS, CONNECT_MILLIS)
        // The kernel may pick a stopped replica's port as this socket's local port. With this
        // option, that replica can still listen there when it starts.
        .option(ChannelOption.SO_REUSEADDR, true)
        .handler(initializer)
        .connect(remote);
  }

  boolean post(Runnable task) {
    return !closed.get() && EventLoops.post(loops, task);
  }

  void repeat(long periodMillis, Runnable task) {
    // Each run is posted as a separate task, because one exception in a repeating task would cancel
    // it for good.
    repeated.add(loops.scheduleWithFixedDelay(
        () -> post(task), periodMillis, periodMillis, TimeUnit.MILLISECONDS));
  }

  boolean isClosed() {
    return closed.get();
  }

  /**
   * Closes the connections of the latest group and releases the event loops, and waits until that
   * is done. A port closes when its event loops stop.
   */
  @SuppressWarnings("FutureReturnValueIgnored") // Both futures are awaited.
  void close(Supplier<ConnectionGroup> last) {
    if (closed.compareAndSet(false, true)) {
      resolver.shutdownNow();
      repeated.forEach(task -> task.cancel(false));
      // Fetch the group on an event loop, so that a client's enterEpoch cannot replace it
      // meanwhile.
      loops
          .submit(() -> last.get().channels().close())
          .awaitUninterruptibly()
          .getNow()
          .awaitUninterruptibly(CLOSE_MILLIS);
      lease.release();
      ports.forEach(PortLimits::close);
    }
  }

  /**
   * Returns the initializer of a connection's pipeline. {@code afterTls} may add handlers between
   * the TLS handler and the rest.
   */
  private ChannelInitializer<Channel> pipeline(
      PeerConnection.Context context,
      @Nullable Principal dialled,
      Consumer<Channel> afterTls,
      Consumer<PeerConnection.Disconnect> onDisconnect) {
    return new ChannelInitializer<>() {
      @Override
      protected void initChannel(Channel channel) {
        channel.config().setWriteBufferWaterMark(SOCKET_BACKLOG);
        channel.config().setOption(ChannelOption.TCP_NODELAY, true);
        context.group().channels().add(channel);
        SslHandler handshake = context.group().tls().handler(channel.alloc(), dialled != null);
        channel.pipeline().addLast(handshake);
        afterTls.accept(channel);
        channel
            .pipeline()
            .addLast(
                new IdleStateHandler(
                    PeerConnection.SILENCE_SECONDS, PeerConnection.PING_SECONDS, 0),
                new PeerConnection(context, dialled, onDisconnect));
      }
    };
  }

  /** The loop that keeps dialling one peer, until the transport closes or enters a later epoch. */
  private final class Dialler {
    private final Principal peer;
    private final Address address;
    private final PeerConnection.Context context;
    private final Consumer<String> unreachable;
    private final boolean isEpochProbe;

    Dialler(
        Principal peer,
        Address address,
        PeerConnection.Context context,
        Consumer<String> unreachable) {
      this.peer = peer;
      this.address = address;
      this.context = context;
      this.unreachable = unreachable;
      isEpochProbe = PeerConnection.isEpochProbe(context.self(), peer);
    }

    void dial() {
      if (context.isObsolete().getAsBoolean()) {
        return;
      }
      if (isEpochProbe
          && context.group().directory().peerLimits(peer).connections().get() > 0) {
        retry("it is connected", false);
        return;
      }
      resolve(address, this::attempt);
    }

    private void attempt(InetSocketAddress remote) {
      if (remote.isUnresolved()) {
        retry("its host name is not known", true);
        return;
      }
      connect(
              remote,
              pipeline(
                  context,
                  peer,
                  channel -> {},
                  disconnect -> retry(disconnect.reason(), disconnect.fault())))
          .addListener(connected -> {
            if (!connected.isSuccess()) {
              String reason = Text.reason(connected.cause());
              retry(
                  reason.contains("Connection refused") ? "nothing listens there" : reason, false);
            }
          });
    }

    @SuppressWarnings("FutureReturnValueIgnored") // A closed transport dials nobody.
    private void retry(String reason, boolean fault) {
      if (context.isObsolete().getAsBoolean()) {
        return;
      }
      if (!isEpochProbe) {
        if (fault) {
          warnings.warn("cannot use " + peer + " at " + address + ": " + reason);
        }
        unreachable.accept(reason);
      }
      loops.schedule(
          this::dial,
          fault || isEpochProbe ? REDIAL_AFTER_FAULT_MILLIS : REDIAL_MILLIS,
          TimeUnit.MILLISECONDS);
    }
  }
}
