package dev.tagma.internal.net;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.crypto.TlsKey;
import dev.tagma.internal.epoch.EpochChain;
import dev.tagma.internal.link.Receiver;
import dev.tagma.internal.link.RekeyClient;
import dev.tagma.internal.net.io.EventLoopLease;
import dev.tagma.internal.net.tls.PeerDirectory;
import dev.tagma.internal.net.tls.Tls;
import dev.tagma.internal.process.FileLimit;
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
 * One process's connections to a cluster. A client dials every replica, and a replica dials the
 * replicas with lower ids, so each pair of processes shares one connection. Dialling goes on until
 * the transport closes.
 *
 * <p>While a replica with a higher id is not connected, a replica also dials it as an epoch probe,
 * only to learn its epoch. A later epoch may have given that replica a key which this replica's
 * listener would refuse.
 */
public final class Transport implements AutoCloseable {
  private final Principal self;
  private final Consumer<EpochChain> onLaterEpochs;
  private final ConnectionManager manager;
  private final RekeyAcceptor rekeyAcceptor = new RekeyAcceptor();
  private volatile EpochState epochState;

  /** The part of a transport that is replaced with each epoch. */
  private record EpochState(EpochChain epochs, ConnectionManager.ConnectionGroup group) {}

  /**
   * Creates a transport that neither listens nor dials yet.
   *
   * @param onLaterEpochs is called on an event loop when a peer has proved later epochs. It may be
   *     called more than once for the same epochs
   */
  public Transport(
      EpochChain epochs,
      Principal self,
      TlsKey key,
      EventLoopLease lease,
      Consumer<EpochChain> onLaterEpochs) {
    this(epochs, self, key, lease, onLaterEpochs, FileLimit.PROCESS);
  }

  Transport(
      EpochChain epochs,
      Principal self,
      TlsKey key,
      EventLoopLease lease,
      Consumer<EpochChain> onLaterEpochs,
      FileLimit files) {
    this.self = self;
    this.onLaterEpochs = onLaterEpochs;
    manager = new ConnectionManager(lease, files);
    try {
      epochState = newEpochState(epochs, key);
    } catch (RuntimeException e) {
      lease.release();
      throw e;
    }
  }

  /**
   * Moves to a later epoch and closes every connection. Nothing is dialled until {@link #dial} is
   * called again. A client calls this on its event loop, and its receiver then hears nothing more
   * from the old connections except that they have closed.
   */
  @SuppressWarnings("FutureReturnValueIgnored") // Each connection reports its own close.
  public void enterEpoch(EpochChain later, TlsKey key) {
    EpochState old = epochState;
    epochState = newEpochState(later, key);
    old.group().channels().close();
  }

  private EpochState newEpochState(EpochChain epochs, TlsKey key) {
    return new EpochState(epochs, manager.newGroup(new PeerDirectory(epochs), self, key));
  }

  /**
   * Starts accepting connections at an address, including rekey connections if the cluster allows
   * them.
   *
   * @throws IOException if the address cannot be used
   */
  public void listen(Address address, Receiver receiver) throws IOException {
    EpochContext rekeyContext = epochContext(epochState, receiver);
    manager.listen(
        address,
        context(epochState, receiver),
        () -> List.of(rekeyAcceptor.newDetector(rekeyContext)));
  }

  /**
   * Keeps dialling every other replica of the current epoch. For a replica, the connections to
   * higher ids are only epoch probes.
   */
  public void dial(Receiver receiver) {
    EpochState state = epochState;
    for (ReplicaId replica : state.epochs().current().replicas()) {
      if (!replica.equals(self)) {
        manager.dial(
            replica,
            state.epochs().current().member(replica).address(),
            context(state, receiver),
            reason -> receiver.unreachable(replica, reason));
      }
    }
  }

  /**
   * Returns a rekey client that speaks for a replica id in the current epoch, under a TLS key that
   * no epoch needs to name.
   */
  public RekeyClient rekeyClient(ReplicaId replica, TlsKey key) {
    return new TlsRekeyClient(replica, key);
  }

  /**
   * Schedules a task on an event loop, or returns false if the transport has closed. If the
   * transport has one thread, tasks and the receiver's callbacks never overlap.
   */
  public boolean post(Runnable task) {
    return manager.post(task);
  }

  /** Runs a task periodically on an event loop, until the transport closes. */
  public void repeat(long periodMillis, Runnable task) {
    manager.repeat(periodMillis, task);
  }

  /** Closes every connection and the port, and waits until that is done. */
  @Override
  public void close() {
    manager.close(() -> epochState.group());
  }

  private PeerConnection.Context context(EpochState state, Receiver receiver) {
    return new PeerConnection.Context(
        self,
        state.group(),
        receiver,
        () -> new EpochHandshake(state.epochs(), onLaterEpochs),
        () -> manager.isClosed() || !state.equals(epochState));
  }

  private EpochContext epochContext(EpochState state, Receiver receiver) {
    return new EpochContext(state.epochs(), state.group().directory(), receiver, onLaterEpochs);
  }

  private final class TlsRekeyClient implements RekeyClient {

    private final EpochState state = epochState;
    private final ReplicaId replica;
    private final Tls tls;
    private final Set<ReplicaId> inProgress = ConcurrentHashMap.newKeySet();

    TlsRekeyClient(ReplicaId replica, TlsKey key) {
      this.replica = replica;
      tls = new Tls(state.group().directory(), key.forRekeyConnection(), false);
    }

    @Override
    public void sendToAll(Bytes message, Consumer<ReplicaId> onRunningMember) {
      for (ClusterConfig.Member target : state.epochs().current().members()) {
        if (!target.id().equals(replica) && inProgress.add(target.id())) {
          RekeyClientHandler handler = new RekeyClientHandler(
              epochContext(state, Receiver.NO_OP), target.id(), replica, message, onRunningMember);
          manager.resolve(target.address(), remote -> connect(target.id(), remote, handler));
        }
      }
    }

    private void connect(ReplicaId target, InetSocketAddress remote, RekeyClientHandler handler) {
      if (remote.isUnresolved()) {
        inProgress.remove(target);
        return;
      }
      ChannelFuture connecting = manager.connect(remote, new ChannelInitializer<>() {
        @Override
        protected void initChannel(Channel channel) {
          channel.pipeline().addLast(tls.handler(channel.alloc(), true), handler);
        }
      });
      connecting.addListener(connected -> {
        if (connected.isSuccess()) {
          connecting.channel().closeFuture().addListener(closed -> inProgress.remove(target));
        } else {
          inProgress.remove(target);
        }
      });
    }
  }
}
