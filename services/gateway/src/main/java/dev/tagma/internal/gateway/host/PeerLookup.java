package dev.tagma.internal.gateway.host;

import dev.tagma.internal.gateway.host.SocketRow.Ends;
import dev.tagma.internal.text.Text;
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
 * Finds out which user of this host has made a connection. That needs a read of Linux's table of
 * all sockets, which is slow. So the lookup has a thread of its own, and one read serves all the
 * connections that are waiting.
 */
public final class PeerLookup implements AutoCloseable {
  /**
   * How often the socket table is read before a socket counts as not listed. One read can miss a
   * socket if other sockets open or close meanwhile.
   */
  private static final int MAX_TABLE_READS = 3;

  private static final String SOCKET_CLOSED_REASON = "it had closed its socket";

  private final SocketTable table;
  private final BlockingQueue<LookupRequest> waiting = new LinkedBlockingQueue<>();

  /**
   * The lookup thread. One queued task serves all waiting connections, so its queue holds one task
   * and discards any more.
   */
  private final ExecutorService thread = new ThreadPoolExecutor(
      1,
      1,
      0,
      TimeUnit.SECONDS,
      new ArrayBlockingQueue<>(1),
      new DefaultThreadFactory("tagma-peer-lookup", true),
      new ThreadPoolExecutor.DiscardPolicy());

  /**
   * A connection whose user is to be looked up. {@code ends} describes the peer's socket, so its
   * own end is the peer's address.
   */
  private record LookupRequest(Channel channel, Ends ends, Consumer<PeerIdentity> callback) {
    InetAddress address() {
      return ends.own().getAddress();
    }
  }

  public PeerLookup(Path tableFolder) {
    table = new SocketTable(tableFolder);
  }

  /**
   * Checks that this system has a readable socket table. Without one, no user can be identified.
   */
  public void check() throws IOException {
    table.owners(Set.of());
  }

  /**
   * Looks up the peer of a connection in the background, and then passes it to {@code callback} on
   * the connection's thread.
   */
  public void find(Channel channel, Consumer<PeerIdentity> callback) {
    Ends ends = new Ends(
        (InetSocketAddress) channel.remoteAddress(), (InetSocketAddress) channel.localAddress());
    waiting.add(new LookupRequest(channel, ends, callback));
    thread.execute(this::answerWaiting);
  }

  @Override
  public void close() {
    thread.shutdownNow();
  }

  private void answerWaiting() {
    List<LookupRequest> requests = new ArrayList<>();
    if (waiting.drainTo(requests) == 0) {
      return;
    }
    Map<Ends, PeerIdentity> peers = new HashMap<>();
    String failureReason = "Linux does not list its socket";
    try {
      identify(requests, peers);
    } catch (IOException e) {
      failureReason = Text.reason(e);
    }
    for (LookupRequest request : requests) {
      PeerIdentity peer = peers.getOrDefault(
          request.ends(), PeerIdentity.ofUnknownUser(request.address(), failureReason));
      // A TCP reset frees the peer's port, but its bytes can still be read. Another user may have
      // connected from that port since, so the socket that was found for a broken connection may be
      // that other user's.
      PeerIdentity confirmed = peer.isLocal() && SocketStatus.isBroken(request.channel())
          ? PeerIdentity.ofUnknownUser(request.address(), SOCKET_CLOSED_REASON)
          : peer;
      try {
        request.channel().eventLoop().execute(() -> request.callback().accept(confirmed));
      } catch (RejectedExecutionException stopped) {
        // The listener has closed this connection already.
      }
    }
  }

  private void identify(List<LookupRequest> requests, Map<Ends, PeerIdentity> peers)
      throws IOException {
    Set<InetAddress> ownAddresses =
        requests.stream().allMatch(request -> request.address().isLoopbackAddress())
            ? Set.of()
            : ownAddresses();
    Set<Ends> missing = new HashSet<>();
    for (LookupRequest request : requests) {
      if (request.address().isLoopbackAddress() || ownAddresses.contains(request.address())) {
        // A socket that was reset is not in the table, so searching for it would waste all the
        // reads of the table.
        if (!SocketStatus.isBroken(request.channel())) {
          missing.add(request.ends());
        }
      } else {
        peers.put(request.ends(), PeerIdentity.at(request.address()));
      }
    }
    for (int i = 0; i < MAX_TABLE_READS && !missing.isEmpty(); i++) {
      Optional<Long> unmapped = LocalUsers.idOfUnmapped();
      table.owners(missing).forEach((ends, owner) -> {
        missing.remove(ends);
        peers.put(ends, localPeer(ends.own().getAddress(), owner, unmapped));
      });
    }
  }

  private static PeerIdentity localPeer(
      InetAddress address, Optional<Long> owner, Optional<Long> unmapped) {
    if (owner.isEmpty()) {
      return PeerIdentity.ofUnknownUser(address, SOCKET_CLOSED_REASON);
    }
    return owner.equals(unmapped)
        ? PeerIdentity.ofUnknownUser(address, "it is outside the gateway's user namespace")
        : PeerIdentity.ofUser(address, owner.get());
  }

  private static Set<InetAddress> ownAddresses() throws SocketException {
    return NetworkInterface.networkInterfaces()
        .flatMap(NetworkInterface::inetAddresses)
        .collect(Collectors.toSet());
  }
}
