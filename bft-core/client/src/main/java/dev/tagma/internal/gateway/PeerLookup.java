package dev.tagma.internal.gateway;

import dev.tagma.internal.gateway.SocketRow.Ends;
import dev.tagma.internal.util.Text;
import io.netty.channel.Channel;
import io.netty.util.concurrent.DefaultThreadFactory;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.NetworkInterface;
import java.net.SocketException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import java.util.stream.Collectors;

/**
 * Learns which user of this host has made a connection. That means reading the list of all sockets,
 * so it has a thread of its own, and one reading serves all the connections that wait.
 */
final class PeerLookup implements AutoCloseable {
  /** The list can skip a socket when others come and go while it is read. */
  private static final int READINGS = 3;

  private static final String CLOSED = "it had closed its socket";

  private final SocketTable table;
  private final BlockingQueue<Request> waiting = new LinkedBlockingQueue<>();

  /** One queued task serves all who wait, so further ones are dropped. */
  private final ExecutorService thread = new ThreadPoolExecutor(
      1,
      1,
      0,
      TimeUnit.SECONDS,
      new ArrayBlockingQueue<>(1),
      new DefaultThreadFactory("tagma-peer-lookup", true),
      new ThreadPoolExecutor.DiscardPolicy());

  /** The ends are those of the client's socket. */
  private record Request(Channel channel, Ends ends, Consumer<Peer> then) {
    InetAddress address() {
      return ends.own().getAddress();
    }
  }

  PeerLookup(Path tableFolder) {
    table = new SocketTable(tableFolder);
  }

  /** Throws if no user can be learnt on this system. */
  void check() throws IOException {
    table.owners(Set.of());
  }

  /** Passes on the peer of a connection, later and on the connection's thread. */
  void find(Channel channel, Consumer<Peer> then) {
    Ends ends = new Ends(
        (InetSocketAddress) channel.remoteAddress(), (InetSocketAddress) channel.localAddress());
    waiting.add(new Request(channel, ends, then));
    thread.execute(this::answerWaiting);
  }

  @Override
  public void close() {
    thread.shutdownNow();
  }

  private void answerWaiting() {
    List<Request> requests = new ArrayList<>();
    if (waiting.drainTo(requests) == 0) {
      return;
    }
    Map<Ends, Peer> peers = new HashMap<>();
    String whyNot = "Linux does not list its socket";
    try {
      identify(requests, peers);
    } catch (IOException e) {
      whyNot = Text.reason(e);
    }
    for (Request request : requests) {
      Peer peer = peers.getOrDefault(request.ends(), Peer.ofUnknownUser(request.address(), whyNot));
      // A reset frees the client's port but leaves its bytes to be read. The socket that was found
      // may then be that of another user, who has connected from the same port since.
      Peer confirmed = peer.isLocal() && Sockets.isBroken(request.channel())
          ? Peer.ofUnknownUser(request.address(), CLOSED)
          : peer;
      try {
        request.channel().eventLoop().execute(() -> request.then().accept(confirmed));
      } catch (RejectedExecutionException stopped) {
        // The listener has closed this connection already.
      }
    }
  }

  private void identify(List<Request> requests, Map<Ends, Peer> peers) throws IOException {
    Set<InetAddress> ownAddresses =
        requests.stream().allMatch(request -> request.address().isLoopbackAddress())
            ? Set.of()
            : ownAddresses();
    Set<Ends> missing = new HashSet<>();
    for (Request request : requests) {
      if (request.address().isLoopbackAddress() || ownAddresses.contains(request.address())) {
        // A socket that was reset is not listed, and the search for it would take every reading.
        if (!Sockets.isBroken(request.channel())) {
          missing.add(request.ends());
        }
      } else {
        peers.put(request.ends(), Peer.at(request.address()));
      }
    }
    for (int i = 0; i < READINGS && !missing.isEmpty(); i++) {
      Optional<Long> unmapped = LocalUsers.idOfUnmapped();
      table.owners(missing).forEach((ends, owner) -> {
        missing.remove(ends);
        peers.put(ends, localPeer(ends.own().getAddress(), owner, unmapped));
      });
    }
  }

  private static Peer localPeer(
      InetAddress address, Optional<Long> owner, Optional<Long> unmapped) {
    if (owner.isEmpty()) {
      return Peer.ofUnknownUser(address, CLOSED);
    }
    return owner.equals(unmapped)
        ? Peer.ofUnknownUser(address, "it is outside the gateway's user namespace")
        : Peer.ofUser(address, owner.get());
  }

  private static Set<InetAddress> ownAddresses() throws SocketException {
    return NetworkInterface.networkInterfaces()
        .flatMap(NetworkInterface::inetAddresses)
        .collect(Collectors.toSet());
  }
}
