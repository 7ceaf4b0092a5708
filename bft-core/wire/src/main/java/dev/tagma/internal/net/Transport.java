package dev.tagma.internal.net;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.crypto.TlsKey;
import dev.tagma.internal.epoch.Epochs;
import dev.tagma.internal.link.Receiver;
import dev.tagma.internal.link.Visitor;
import dev.tagma.internal.util.Clock;
import dev.tagma.internal.util.Text;
import dev.tagma.internal.util.Warnings;
import io.netty.bootstrap.Bootstrap;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelInitializer;
import io.netty.channel.ChannelOption;
import io.netty.channel.EventLoopGroup;
import io.netty.channel.WriteBufferWaterMark;
import io.netty.channel.group.ChannelGroup;
import io.netty.channel.group.DefaultChannelGroup;
import io.netty.handler.ssl.SslHandler;
import io.netty.handler.timeout.IdleStateHandler;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * One process's connections to a cluster. A client dials every replica, and a replica dials those
 * with lower ids, so each pair shares one connection. Dialling goes on until the transport closes.
 *
 * <p>A replica also dials one with a higher id while that is not connected, only to learn its
 * epoch: a later one may have given it a key that this replica would refuse.
 */
public final class Transport implements AutoCloseable {
  private static final int CONNECT_MILLIS = 3_000;
  private static final long CLOSE_MILLIS = 2_000;
  private static final long REDIAL_MILLIS = 100;
  private static final long REDIAL_AFTER_FAULT_MILLIS = 1_000;
  private static final WriteBufferWaterMark SOCKET_BACKLOG =
      new WriteBufferWaterMark(128 << 10, 256 << 10);

  private final Principal self;
  private final Consumer<Epochs> onLater;
  private final LoopLease lease;
  private final EventLoopGroup loops;
  private final AtomicBoolean closed = new AtomicBoolean();
  private final Queue<Future<?>> repeated = new ConcurrentLinkedQueue<>();
  private final Strangers strangers = new Strangers(Strangers.LIMIT);
  private final Reception reception;
  private final Warnings warnings = new Warnings(Transport.class, Clock.SYSTEM);

  /**
   * Resolves host names, which blocks, away from the event loops. It has two threads a replica at
   * most.
   */
  private final ExecutorService resolver = Executors.newCachedThreadPool(task -> {
    Thread thread = new Thread(task, "tagma-resolve");
    thread.setDaemon(true);
    return thread;
  });

  private volatile Era era;

  /** What belongs to one epoch. */
  private record Era(Epochs epochs, Roster roster, Tls tls, ChannelGroup channels) {}

  /**
   * Makes one that neither listens nor dials yet.
   *
   * @param onLater is told on an event loop, perhaps more than once, of later epochs
   */
  public Transport(
      Epochs epochs, Principal self, TlsKey key, LoopLease lease, Consumer<Epochs> onLater) {
    this(epochs, self, key, lease, onLater, new Reception(Reception.VISITS));
  }

  Transport(
      Epochs epochs,
      Principal self,
      TlsKey key,
      LoopLease lease,
      Consumer<Epochs> onLater,
      Reception reception) {
    this.reception = reception;
    this.self = self;
    this.onLater = onLater;
    this.lease = lease;
    loops = lease.loops();
    try {
      era = newEra(epochs, key);
    } catch (RuntimeException e) {
      lease.release();
      throw e;
    }
  }

  /** Returns whether one process dials another only to learn its epoch. */
  static boolean scouts(Principal dialler, Principal dialled) {
    return dialler instanceof ReplicaId from
        && dialled instanceof ReplicaId to
        && from.compareTo(to) < 0;
  }

  /**
   * Closes every connection, and dials no more until it is told to. A client calls this on its
   * event loop; its receiver then hears only that the old connections close.
   */
  @SuppressWarnings("FutureReturnValueIgnored") // Each connection reports its own end.
  public void enter(Epochs later, TlsKey key) {
    Era old = era;
    era = newEra(later, key);
    old.channels().close();
  }

  private Era newEra(Epochs epochs, TlsKey key) {
    Roster roster = new Roster(epochs);
    return new Era(
        epochs,
        roster,
        new Tls(roster, key, !(self instanceof ClientId)),
        new DefaultChannelGroup(loops.next(), true));
  }

  /**
   * Accepts connections.
   *
   * @throws IOException if the address cannot be used
   */
  public void listen(Address address, Receiver receiver) throws IOException {
    Loops.listen(loops, address, pipeline(era, receiver, null, ending -> {
      if (ending.fault()) {
        warnings.warn("closed the connection of " + ending.peer() + ": " + ending.reason());
      }
    }));
  }

  /** Keeps a connection to each replica that this process is to dial. */
  public void dial(Receiver receiver) {
    for (ReplicaId replica : era.epochs().current().replicas()) {
      if (!replica.equals(self)) {
        new Dialler(replica, receiver).dial();
      }
    }
  }

  /** Returns what makes visits for a seat in this epoch, under a key that no epoch need know. */
  public Visitor visitor(ReplicaId seat, TlsKey key) {
    return new Visits(seat, key);
  }

  /**
   * Runs a task on an event loop, and returns false if the transport has closed. With one thread,
   * tasks and the receiver's calls never overlap.
   */
  public boolean post(Runnable task) {
    return !closed.get() && Loops.post(loops, task);
  }

  /** Runs a task on an event loop, again and again, until the transport closes. */
  public void repeat(long periodMillis, Runnable task) {
    // A task of its own each time, because one failure of a repeating task would end it for good.
    repeated.add(loops.scheduleWithFixedDelay(
        () -> post(task), periodMillis, periodMillis, TimeUnit.MILLISECONDS));
  }

  /** Closes every connection and the port, and waits until that is done. */
  @Override
  @SuppressWarnings("FutureReturnValueIgnored") // Both futures are awaited.
  public void close() {
    if (closed.compareAndSet(false, true)) {
      resolver.shutdownNow();
      repeated.forEach(task -> task.cancel(false));
      // From a loop, so that a client cannot be entering an epoch meanwhile.
      loops
          .submit(() -> era.channels().close())
          .awaitUninterruptibly()
          .getNow()
          .awaitUninterruptibly(CLOSE_MILLIS);
      lease.release();
    }
  }

  private Connection.Context context(Era in, Receiver receiver) {
    return new Connection.Context(
        in.epochs(), self, in.roster(), receiver, onLater, () -> closed.get() || !in.equals(era));
  }

  /** Runs {@code then} on an event loop. The address may be unresolved even so. */
  private void resolve(Address address, Consumer<InetSocketAddress> then) {
    Loops.post(resolver, () -> {
      InetSocketAddress remote = new InetSocketAddress(address.host(), address.port());
      post(() -> then.accept(remote));
    });
  }

  private Bootstrap bootstrap() {
    return new Bootstrap()
        .group(loops)
        .channel(Loops.socket())
        .option(ChannelOption.CONNECT_TIMEOUT_MILLIS, CONNECT_MILLIS)
        // If the kernel lends this socket a replica's port, the replica can still listen there.
        .option(ChannelOption.SO_REUSEADDR, true);
  }

  private ChannelInitializer<Channel> pipeline(
      Era in, Receiver receiver, @Nullable ReplicaId dialled, Consumer<Connection.Ending> ended) {
    Connection.Context context = context(in, receiver);
    return new ChannelInitializer<>() {
      @Override
      protected void initChannel(Channel channel) {
        channel.config().setWriteBufferWaterMark(SOCKET_BACKLOG);
        channel.config().setOption(ChannelOption.TCP_NODELAY, true);
        in.channels().add(channel);
        SslHandler handshake = in.tls().handler(channel.alloc(), dialled != null);
        channel.pipeline().addLast(handshake);
        if (dialled == null) {
          strangers.admit(channel, handshake.handshakeFuture());
          channel.pipeline().addLast(reception.door(context));
        }
        channel
            .pipeline()
            .addLast(
                new IdleStateHandler(Connection.SILENCE_SECONDS, Connection.PING_SECONDS, 0),
                new Connection(context, dialled, ended));
      }
    };
  }

  private final class Visits implements Visitor {

    private final Era in = era;
    private final ReplicaId seat;
    private final Tls tls;
    private final Set<ReplicaId> underWay = ConcurrentHashMap.newKeySet();

    Visits(ReplicaId seat, TlsKey key) {
      this.seat = seat;
      tls = new Tls(in.roster(), key.asVisitor(), false);
    }

    @Override
    public void visit(Bytes message, Consumer<ReplicaId> atWork) {
      for (Cluster.Member host : in.epochs().current().members()) {
        if (!host.id().equals(seat) && underWay.add(host.id())) {
          VisitorEnd end =
              new VisitorEnd(context(in, Receiver.DEAF), host.id(), seat, message, atWork);
          resolve(host.address(), remote -> connect(host.id(), remote, end));
        }
      }
    }

    private void connect(ReplicaId host, InetSocketAddress remote, VisitorEnd end) {
      if (remote.isUnresolved()) {
        underWay.remove(host);
        return;
      }
      ChannelFuture connecting = bootstrap()
          .handler(new ChannelInitializer<>() {
            @Override
            protected void initChannel(Channel channel) {
              channel.pipeline().addLast(tls.handler(channel.alloc(), true), end);
            }
          })
          .connect(remote);
      connecting.addListener(connected -> {
        if (connected.isSuccess()) {
          connecting.channel().closeFuture().addListener(closed -> underWay.remove(host));
        } else {
          underWay.remove(host);
        }
      });
    }
  }

  private final class Dialler {
    private final Era in = era;
    private final ReplicaId replica;
    private final Address address;
    private final Receiver receiver;

    Dialler(ReplicaId replica, Receiver receiver) {
      this.replica = replica;
      this.address = in.epochs().current().member(replica).address();
      this.receiver = receiver;
    }

    void dial() {
      if (closed.get() || !in.equals(era)) {
        return;
      }
      if (scouts(self, replica) && in.roster().allowance(replica).connections().get() > 0) {
        retry("it is connected", false);
        return;
      }
      resolve(address, this::connect);
    }

    private void connect(InetSocketAddress remote) {
      if (remote.isUnresolved()) {
        retry("its host name is not known", true);
        return;
      }
      bootstrap()
          .handler(
              pipeline(in, receiver, replica, ending -> retry(ending.reason(), ending.fault())))
          .connect(remote)
          .addListener(connected -> {
            if (!connected.isSuccess()) {
              retry(
                  isRefusal(connected.cause())
                      ? "nothing listens there"
                      : Text.reason(connected.cause()),
                  false);
            }
          });
    }

    @SuppressWarnings("FutureReturnValueIgnored") // Once closed, it dials nobody.
    private void retry(String reason, boolean fault) {
      if (closed.get() || !in.equals(era)) {
        return;
      }
      if (scouts(self, replica)) {
        loops.schedule(this::dial, REDIAL_AFTER_FAULT_MILLIS, TimeUnit.MILLISECONDS);
        return;
      }
      if (fault) {
        warnings.warn("cannot use " + replica + " at " + address + ": " + reason);
      }
      receiver.unreachable(replica, reason);
      loops.schedule(
          this::dial, fault ? REDIAL_AFTER_FAULT_MILLIS : REDIAL_MILLIS, TimeUnit.MILLISECONDS);
    }

    private static boolean isRefusal(Throwable failure) {
      return Text.reason(failure).contains("Connection refused");
    }
  }
}
