package dev.tagma.internal.net;

import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.crypto.TlsKey;
import dev.tagma.internal.util.FileLimit;
import dev.tagma.internal.util.Warnings;
import io.netty.buffer.ByteBuf;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelOutboundHandlerAdapter;
import io.netty.channel.ChannelPromise;
import java.security.cert.X509Certificate;
import java.util.List;

/**
 * Divides the descriptors of a TLS port between four kinds of connection, so that no kind takes any
 * from another. Unfinished handshakes get a quarter, visits and former members a sixteenth each,
 * and members the rest. A connection begins as the first kind, and its key then decides its kind.
 * Thread-safe.
 */
final class PortLimits implements AutoCloseable {
  private static final int MAX_HANDSHAKES = 2048;

  /** The most visits, and the most connections of former members. */
  private static final int MAX_BRIEF = 256;

  /** So many connections of each replica and each admin are kept rather than any client's. */
  static final int PRIORITY_CONNECTIONS = 4;

  /**
   * Whose unfinished handshake it is. Those that have sent a ClientHello are counted apart, so that
   * idle connections cannot displace a member's handshake even from the member's own address.
   */
  private record Stranger(Source source, boolean hasSentHello) {}

  private final FileLimit files;
  private final Roster roster;
  private final FileLimit.Claim claim;
  private final ConnectionPool<Stranger> handshakes =
      ConnectionPool.closingOldest(this::handshakeLimit);
  private final ConnectionPool<Source> visits = ConnectionPool.closingOldest(this::briefLimit);
  private final ConnectionPool<Digest> formerMembers =
      ConnectionPool.closingOldest(this::briefLimit);
  private final ConnectionPool<Principal> members;

  /**
   * Claims the port's share of the process's descriptors.
   *
   * @throws dev.tagma.internal.util.Halt if that is too small
   */
  PortLimits(FileLimit files, Roster roster, Warnings warnings) {
    this.files = files;
    this.roster = roster;
    // That leaves the members room for every server's priority connections, and for 17 others.
    claim = files.addPort(32 + 7 * roster.servers());
    members = ConnectionPool.closingNewest(
        this::memberLimit,
        member -> roster.hasPriority(member) ? PRIORITY_CONNECTIONS : 0,
        member -> warnings.warn(
            "closed a connection of %s, which has the most: a limit of %s open files leaves room for %s connections of members"
                .formatted(member, files.limit(), memberLimit())));
  }

  AcceptGate gate() {
    return new AcceptGate(
        files::connectionsPerPort,
        () -> List.of(handshakes, visits, formerMembers, members).forEach(ConnectionPool::trim));
  }

  /** Takes a connection that has just been accepted, and whose pipeline begins with TLS. */
  void onAccepted(Channel channel) {
    Source source = Source.of(channel);
    channel.pipeline().addFirst(new ChannelOutboundHandlerAdapter() {
      @Override
      @SuppressWarnings("FutureReturnValueIgnored") // The writer has the promise.
      public void write(ChannelHandlerContext context, Object message, ChannelPromise promise) {
        // TLS writes nothing until it has read a whole ClientHello.
        boolean answers = message instanceof ByteBuf bytes && bytes.isReadable();
        context.write(message, promise);
        if (answers) {
          handshakes.move(channel, new Stranger(source, true));
          context.pipeline().remove(this);
        }
      }
    });
    handshakes.add(channel, new Stranger(source, false));
  }

  /** Takes the key that a connection has shown in its finished handshake. */
  void onKey(Channel channel, X509Certificate key) {
    if (!handshakes.remove(channel)) {
      return; // It is being closed.
    }
    Digest pin = TlsKey.pin(key);
    Principal owner = roster.owner(pin);
    if (roster.isVisitor(key)) {
      visits.add(channel, Source.of(channel));
    } else if (owner == null) {
      formerMembers.add(channel, pin);
    } else {
      members.add(channel, owner);
    }
  }

  @Override
  public void close() {
    claim.close();
  }

  private int connections() {
    return files.connectionsPerPort() - AcceptGate.SPARE;
  }

  private int handshakeLimit() {
    return Math.min(connections() / 4, MAX_HANDSHAKES);
  }

  private int briefLimit() {
    return Math.min(connections() / 16, MAX_BRIEF);
  }

  private int memberLimit() {
    return connections() - handshakeLimit() - 2 * briefLimit();
  }
}
