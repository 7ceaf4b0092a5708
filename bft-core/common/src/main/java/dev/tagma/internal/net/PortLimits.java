package dev.tagma.internal.net;

import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.crypto.TlsKey;
import dev.tagma.internal.net.io.AcceptGate;
import dev.tagma.internal.net.io.ConnectionPool;
import dev.tagma.internal.net.io.SourceAddress;
import dev.tagma.internal.net.tls.PeerDirectory;
import dev.tagma.internal.process.FileLimit;
import dev.tagma.internal.text.RateLimitedLogger;
import io.netty.buffer.ByteBuf;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelOutboundHandlerAdapter;
import io.netty.channel.ChannelPromise;
import java.security.cert.X509Certificate;
import java.util.List;

/**
 * The division of a TLS port's file descriptors among four kinds of connection, so that no kind can
 * take descriptors from another. Thread-safe.
 *
 * <p>Unfinished TLS handshakes get a quarter, but at most 2,048. Rekey connections get a sixteenth,
 * but at most 256, and so do former members: peers with a key of an earlier epoch, which are only
 * sent the epoch certificates that they have missed. Current replicas and clients ("members" here)
 * get the rest. Of 508 connections, that is 127, 31, 31 and 319. Every connection begins as an
 * unfinished handshake, and the key that it shows then decides its kind.
 */
final class PortLimits implements AutoCloseable {
  private static final int MAX_HANDSHAKES = 2048;

  /** The most rekey connections, and also the most connections of former members. */
  private static final int MAX_SHORT_LIVED = 256;

  /**
   * When the port is full, this many connections of each replica and each admin are kept in
   * preference to any other client's.
   */
  static final int PRIORITY_CONNECTIONS = 4;

  /**
   * What unfinished TLS handshakes are grouped by. When there are too many, the largest group loses
   * one. Connections that have sent a ClientHello count separately from those that have not, so
   * idle connections cannot displace a member's handshake even if they come from the member's own
   * address.
   */
  private record UnauthenticatedPeer(SourceAddress source, boolean hasSentClientHello) {}

  private final FileLimit files;
  private final PeerDirectory directory;
  private final FileLimit.Reservation reservation;
  private final ConnectionPool<UnauthenticatedPeer> handshakes =
      ConnectionPool.closingOldest(this::handshakeLimit);
  private final ConnectionPool<SourceAddress> rekeyConnections =
      ConnectionPool.closingOldest(this::shortLivedLimit);
  private final ConnectionPool<Digest> formerMembers =
      ConnectionPool.closingOldest(this::shortLivedLimit);
  private final ConnectionPool<Principal> members;

  /**
   * Reserves the port's part of the process's file descriptors.
   *
   * @throws dev.tagma.internal.error.FatalException if the process's limit on open files leaves the
   *     port too few
   */
  PortLimits(FileLimit files, PeerDirectory directory, RateLimitedLogger warnings) {
    this.files = files;
    this.directory = directory;
    // Members get at least five eighths of this minimum, less the spare descriptors. That is room
    // for every server's priority connections, and for 17 more.
    reservation = files.addPort(32 + 7 * directory.servers());
    members = ConnectionPool.closingNewest(
        this::memberLimit,
        member -> directory.hasPriority(member) ? PRIORITY_CONNECTIONS : 0,
        member -> warnings.warn(
            "closed a connection of %s, which has the most: a limit of %s open files leaves room for %s connections of members"
                .formatted(member, files.limit(), memberLimit())));
  }

  AcceptGate gate() {
    return new AcceptGate(
        files::connectionsPerPort,
        () -> List.of(handshakes, rekeyConnections, formerMembers, members)
            .forEach(ConnectionPool::trim));
  }

  /**
   * Counts a connection that has just been accepted as an unfinished handshake. Its pipeline must
   * begin with the TLS handler.
   */
  void onAccepted(Channel channel) {
    SourceAddress source = SourceAddress.of(channel);
    channel.pipeline().addFirst(new ChannelOutboundHandlerAdapter() {
      @Override
      @SuppressWarnings("FutureReturnValueIgnored") // The caller of write has the promise.
      public void write(ChannelHandlerContext context, Object message, ChannelPromise promise) {
        // The TLS handler writes nothing until it has read a whole ClientHello, so its first write
        // shows that one has arrived.
        boolean isResponse = message instanceof ByteBuf bytes && bytes.isReadable();
        context.write(message, promise);
        if (isResponse) {
          handshakes.move(channel, new UnauthenticatedPeer(source, true));
          context.pipeline().remove(this);
        }
      }
    });
    handshakes.add(channel, new UnauthenticatedPeer(source, false));
  }

  /**
   * Moves a connection that has finished its TLS handshake into the pool that its key calls for.
   */
  void onHandshakeDone(Channel channel, X509Certificate key) {
    if (!handshakes.remove(channel)) {
      return; // The connection is already being closed.
    }
    Digest pin = TlsKey.pin(key);
    Principal owner = directory.owner(pin);
    if (directory.isRekeyClient(key)) {
      rekeyConnections.add(channel, SourceAddress.of(channel));
    } else if (owner == null) {
      formerMembers.add(channel, pin);
    } else {
      members.add(channel, owner);
    }
  }

  @Override
  public void close() {
    reservation.close();
  }

  private int connections() {
    return files.connectionsPerPort() - AcceptGate.SPARE;
  }

  private int handshakeLimit() {
    return Math.min(connections() / 4, MAX_HANDSHAKES);
  }

  private int shortLivedLimit() {
    return Math.min(connections() / 16, MAX_SHORT_LIVED);
  }

  private int memberLimit() {
    return connections() - handshakeLimit() - 2 * shortLivedLimit();
  }
}
