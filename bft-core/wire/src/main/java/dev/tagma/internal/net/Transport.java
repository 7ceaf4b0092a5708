package dev.tagma.internal.net;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.crypto.TlsKey;
import dev.tagma.internal.epoch.Epochs;
import dev.tagma.internal.link.Receiver;
import dev.tagma.internal.link.Visitor;
import dev.tagma.internal.util.FileLimit;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelInitializer;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;

/**
 * One process's connections to a cluster. A client dials every replica, and a replica dials those
 * with lower ids, so each pair shares one connection. Dialling goes on until the transport closes.
 *
 * <p>A replica also dials one with a higher id while that is not connected, only to learn its
 * epoch: a later one may have given it a key that this replica would refuse.
 */
public final class Transport implements AutoCloseable {
  private final Principal self;
  private final Consumer<Epochs> onLater;
  private final Switchboard board;
  private final Reception reception = new Reception();
  private volatile Era era;

  /** What belongs to one epoch. */
  private record Era(Epochs epochs, Switchboard.Circle circle) {}

  /**
   * Makes one that neither listens nor dials yet.
   *
   * @param onLater is told on an event loop, perhaps more than once, of later epochs
   */
  public Transport(
      Epochs epochs, Principal self, TlsKey key, LoopLease lease, Consumer<Epochs> onLater) {
    this(epochs, self, key, lease, onLater, FileLimit.PROCESS);
  }

  Transport(
      Epochs epochs,
      Principal self,
      TlsKey key,
      LoopLease lease,
      Consumer<Epochs> onLater,
      FileLimit files) {
    this.self = self;
    this.onLater = onLater;
    board = new Switchboard(lease, files);
    try {
      era = newEra(epochs, key);
    } catch (RuntimeException e) {
      lease.release();
      throw e;
    }
  }

  /**
   * Closes every connection, and dials no more until it is told to. A client calls this on its
   * event loop; its receiver then hears only that the old connections close.
   */
  @SuppressWarnings("FutureReturnValueIgnored") // Each connection reports its own end.
  public void enter(Epochs later, TlsKey key) {
    Era old = era;
    era = newEra(later, key);
    old.circle().channels().close();
  }

  private Era newEra(Epochs epochs, TlsKey key) {
    return new Era(epochs, board.newCircle(new Roster(epochs), self, key));
  }

  /**
   * Accepts connections.
   *
   * @throws IOException if the address cannot be used
   */
  public void listen(Address address, Receiver receiver) throws IOException {
    EpochContext visits = epochContext(era, receiver);
    board.listen(address, context(era, receiver), () -> List.of(reception.door(visits)));
  }

  /** Keeps a connection to each replica that this process is to dial. */
  public void dial(Receiver receiver) {
    Era in = era;
    for (ReplicaId replica : in.epochs().current().replicas()) {
      if (!replica.equals(self)) {
        board.dial(
            replica,
            in.epochs().current().member(replica).address(),
            context(in, receiver),
            reason -> receiver.unreachable(replica, reason));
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
    return board.post(task);
  }

  /** Runs a task on an event loop, again and again, until the transport closes. */
  public void repeat(long periodMillis, Runnable task) {
    board.repeat(periodMillis, task);
  }

  /** Closes every connection and the port, and waits until that is done. */
  @Override
  public void close() {
    board.close(() -> era.circle());
  }

  private Connection.Context context(Era in, Receiver receiver) {
    return new Connection.Context(
        self,
        in.circle(),
        receiver,
        () -> new EpochPreamble(in.epochs(), onLater),
        () -> board.isClosed() || !in.equals(era));
  }

  private EpochContext epochContext(Era in, Receiver receiver) {
    return new EpochContext(in.epochs(), in.circle().roster(), receiver, onLater);
  }

  private final class Visits implements Visitor {

    private final Era in = era;
    private final ReplicaId seat;
    private final Tls tls;
    private final Set<ReplicaId> underWay = ConcurrentHashMap.newKeySet();

    Visits(ReplicaId seat, TlsKey key) {
      this.seat = seat;
      tls = new Tls(in.circle().roster(), key.asVisitor(), false);
    }

    @Override
    public void visit(Bytes message, Consumer<ReplicaId> atWork) {
      for (Cluster.Member host : in.epochs().current().members()) {
        if (!host.id().equals(seat) && underWay.add(host.id())) {
          VisitorEnd end =
              new VisitorEnd(epochContext(in, Receiver.DEAF), host.id(), seat, message, atWork);
          board.resolve(host.address(), remote -> connect(host.id(), remote, end));
        }
      }
    }

    private void connect(ReplicaId host, InetSocketAddress remote, VisitorEnd end) {
      if (remote.isUnresolved()) {
        underWay.remove(host);
        return;
      }
      ChannelFuture connecting = board.connect(remote, new ChannelInitializer<>() {
        @Override
        protected void initChannel(Channel channel) {
          channel.pipeline().addLast(tls.handler(channel.alloc(), true), end);
        }
      });
      connecting.addListener(connected -> {
        if (connected.isSuccess()) {
          connecting.channel().closeFuture().addListener(closed -> underWay.remove(host));
        } else {
          underWay.remove(host);
        }
      });
    }
  }
}
