package dev.tagma.internal.net;

import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.crypto.TlsKey;
import dev.tagma.internal.util.Clock;
import dev.tagma.internal.util.FileLimit;
import dev.tagma.internal.util.Text;
import dev.tagma.internal.util.Warnings;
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

/** One process's event loops, and the making of connections on them. */
final class Switchboard {
  private static final int CONNECT_MILLIS = 3_000;
  private static final long CLOSE_MILLIS = 2_000;
  private static final long REDIAL_MILLIS = 100;
  private static final long REDIAL_AFTER_FAULT_MILLIS = 1_000;
  private static final WriteBufferWaterMark SOCKET_BACKLOG =
      new WriteBufferWaterMark(128 << 10, 256 << 10);

  private final LoopLease lease;
  private final FileLimit files;
  private final EventLoopGroup loops;
  private final AtomicBoolean closed = new AtomicBoolean();
  private final Queue<Future<?>> repeated = new ConcurrentLinkedQueue<>();
  private final Queue<PortLimits> ports = new ConcurrentLinkedQueue<>();
  private final Warnings warnings = new Warnings(Transport.class, Clock.SYSTEM);

  /**
   * Resolves host names, which blocks, away from the event loops. It has two threads a peer at
   * most.
   */
  private final ExecutorService resolver = Executors.newCachedThreadPool(task -> {
    Thread thread = new Thread(task, "tagma-resolve");
    thread.setDaemon(true);
    return thread;
  });

  /** What the connections that are made under one roster share. */
  record Circle(Roster roster, Tls tls, ChannelGroup channels) {}

  Switchboard(LoopLease lease, FileLimit files) {
    this.files = files;
    this.lease = lease;
    loops = lease.loops();
  }

  Circle newCircle(Roster roster, Principal self, TlsKey key) {
    return new Circle(
        roster,
        new Tls(roster, key, !(self instanceof ClientId)),
        new DefaultChannelGroup(loops.next(), true));
  }

  /** Accepts connections. Each passes a {@code door} first, which may take it over. */
  void listen(Address address, Connection.Context context, Supplier<List<ChannelHandler>> door)
      throws IOException {
    PortLimits limits = new PortLimits(files, context.roster(), warnings);
    ports.add(limits);
    Consumer<Channel> onAccepted = channel -> {
      SslHandler tls = channel.pipeline().get(SslHandler.class);
      tls.handshakeFuture().addListener(handshake -> {
        if (handshake.isSuccess()) {
          limits.onKey(channel, Tls.peer(tls));
        }
      });
      door.get().forEach(channel.pipeline()::addLast);
      limits.onAccepted(channel);
    };
    Loops.listen(loops, address, limits.gate(), pipeline(context, null, onAccepted, ending -> {
      if (ending.fault()) {
        warnings.warn("closed the connection of " + ending.peer() + ": " + ending.reason());
      }
    }));
  }

  /**
   * Keeps a connection to a peer until the context is over, and says why whenever there is none.
   */
  void dial(
      Principal peer, Address address, Connection.Context context, Consumer<String> unreachable) {
    new Dialler(peer, address, context, unreachable).dial();
  }

  /** Runs {@code then} on an event loop. The address may be unresolved even so. */
  void resolve(Address address, Consumer<InetSocketAddress> then) {
    Loops.post(resolver, () -> {
      InetSocketAddress remote = new InetSocketAddress(address.host(), address.port());
      post(() -> then.accept(remote));
    });
  }

  ChannelFuture connect(InetSocketAddress remote, ChannelHandler initializer) {
    return new Bootstrap()
        .group(loops)
        .channel(Loops.socket())
        .option(ChannelOption.CONNECT_TIMEOUT_MILLIS, CONNECT_MILLIS)
        // If the kernel lends this socket a replica's port, the replica can still listen there.
        .option(ChannelOption.SO_REUSEADDR, true)
        .handler(initializer)
        .connect(remote);
  }

  boolean post(Runnable task) {
    return !closed.get() && Loops.post(loops, task);
  }

  void repeat(long periodMillis, Runnable task) {
    // A task of its own each time, because one failure of a repeating task would end it for good.
    repeated.add(loops.scheduleWithFixedDelay(
        () -> post(task), periodMillis, periodMillis, TimeUnit.MILLISECONDS));
  }

  boolean isClosed() {
    return closed.get();
  }

  /** Closes the last circle's connections and the port, and waits until that is done. */
  @SuppressWarnings("FutureReturnValueIgnored") // Both futures are awaited.
  void close(Supplier<Circle> last) {
    if (closed.compareAndSet(false, true)) {
      resolver.shutdownNow();
      repeated.forEach(task -> task.cancel(false));
      // From a loop, so that a client cannot be entering an epoch meanwhile.
      loops
          .submit(() -> last.get().channels().close())
          .awaitUninterruptibly()
          .getNow()
          .awaitUninterruptibly(CLOSE_MILLIS);
      lease.release();
      ports.forEach(PortLimits::close);
    }
  }

  /** Sets up a connection. {@code afterTls} may add handlers between TLS and the rest. */
  private ChannelInitializer<Channel> pipeline(
      Connection.Context context,
      @Nullable Principal dialled,
      Consumer<Channel> afterTls,
      Consumer<Connection.Ending> ended) {
    return new ChannelInitializer<>() {
      @Override
      protected void initChannel(Channel channel) {
        channel.config().setWriteBufferWaterMark(SOCKET_BACKLOG);
        channel.config().setOption(ChannelOption.TCP_NODELAY, true);
        context.circle().channels().add(channel);
        SslHandler handshake = context.circle().tls().handler(channel.alloc(), dialled != null);
        channel.pipeline().addLast(handshake);
        afterTls.accept(channel);
        channel
            .pipeline()
            .addLast(
                new IdleStateHandler(Connection.SILENCE_SECONDS, Connection.PING_SECONDS, 0),
                new Connection(context, dialled, ended));
      }
    };
  }

  private final class Dialler {
    private final Principal peer;
    private final Address address;
    private final Connection.Context context;
    private final Consumer<String> unreachable;
    private final boolean scouts;

    Dialler(
        Principal peer, Address address, Connection.Context context, Consumer<String> unreachable) {
      this.peer = peer;
      this.address = address;
      this.context = context;
      this.unreachable = unreachable;
      scouts = Connection.scouts(context.self(), peer);
    }

    void dial() {
      if (context.isOver().getAsBoolean()) {
        return;
      }
      if (scouts && context.circle().roster().allowance(peer).connections().get() > 0) {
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
                  context, peer, channel -> {}, ending -> retry(ending.reason(), ending.fault())))
          .addListener(connected -> {
            if (!connected.isSuccess()) {
              String reason = Text.reason(connected.cause());
              retry(
                  reason.contains("Connection refused") ? "nothing listens there" : reason, false);
            }
          });
    }

    @SuppressWarnings("FutureReturnValueIgnored") // Once closed, it dials nobody.
    private void retry(String reason, boolean fault) {
      if (context.isOver().getAsBoolean()) {
        return;
      }
      if (!scouts) {
        if (fault) {
          warnings.warn("cannot use " + peer + " at " + address + ": " + reason);
        }
        unreachable.accept(reason);
      }
      loops.schedule(
          this::dial,
          fault || scouts ? REDIAL_AFTER_FAULT_MILLIS : REDIAL_MILLIS,
          TimeUnit.MILLISECONDS);
    }
  }
}
