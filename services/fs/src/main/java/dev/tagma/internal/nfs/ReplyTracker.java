package dev.tagma.internal.nfs;

import dev.tagma.internal.fs.NfsProcedure;
import dev.tagma.internal.gateway.host.SocketStatus;
import dev.tagma.internal.time.Clock;
import io.netty.channel.Channel;
import java.net.InetSocketAddress;
import java.util.Optional;
import java.util.function.LongSupplier;
import org.jspecify.annotations.Nullable;

/**
 * Tracks which replies on one connection are known to have reached the NFS client, and how that
 * client uses xids. {@link RetransmissionDetector} needs both to tell a retransmission from a new
 * call. It keeps this object after the connection has closed, so the reference to the channel is
 * dropped then.
 */
final class ReplyTracker {
  /**
   * The shortest time after which a client is expected to retransmit a call on a working
   * connection. Linux waits 60 s by default.
   */
  static final long MIN_RETRANSMIT_MILLIS = 1_000;

  /**
   * After this many calls on a connection, each with a new xid, the client is assumed to be a
   * mounted file system: one that increments its xids and never reuses them.
   */
  private static final int MIN_CALLS_OF_MOUNT = 16;

  private static final long LONG_AGO = Long.MIN_VALUE / 2;

  /**
   * When, and on which connection, a call arrived.
   *
   * @param idleCount how many times before the call the connection had become idle, with every call
   *     answered and no further call begun
   * @param earliestMillis the earliest time at which the call may have reached the gateway's host
   * @param millis the time at which the gateway read the call
   */
  record Arrival(ReplyTracker connection, long idleCount, long earliestMillis, long millis) {}

  /**
   * A reply that has been queued for sending.
   *
   * @param endOffset how many bytes the client has read from the connection once it has this whole
   *     reply
   * @param idleCount how many times the connection had become idle before the reply
   * @param calledMillis the earliest time at which the reply's call may have reached the gateway's
   *     host
   * @param isPrompt whether the reply was queued before the client could have retransmitted the
   *     call
   */
  record QueuedReply(
      ReplyTracker connection,
      long endOffset,
      long idleCount,
      long calledMillis,
      boolean isPrompt) {
    /** Returns whether the client is known to have read this whole reply. */
    boolean isReceived() {
      return connection.receivedBytes >= endOffset;
    }

    void markReceived() {
      connection.receivedBytes = Math.max(connection.receivedBytes, endOffset);
    }

    /**
     * Returns a copy of this reply that counts as so late that the client may have retransmitted
     * before it arrived. It is used for the reply to a retransmission, because a client that has
     * retransmitted once may do so again at any time.
     */
    QueuedReply asLate() {
      return new QueuedReply(connection, endOffset, idleCount, LONG_AGO, false);
    }
  }

  /** The parts of a connection that are kept only while it is open. */
  private record OpenConnection(
      Channel channel,
      InetSocketAddress gateway,
      InetSocketAddress client,
      LongSupplier sentBytes) {}

  private final Clock clock;
  private final long openedMicros;
  private @Nullable OpenConnection open;
  /** The total size of all replies that have been queued on this connection. */
  private long queuedBytes;
  /**
   * How many bytes of replies the kernel had been given just before the TCP table was last read.
   */
  private long sentBeforeTableRead;
  /** How many bytes of replies the client is known to have read. */
  private long receivedBytes;
  /**
   * How many times the connection has become idle, with every call answered and no further call
   * begun.
   */
  private long idleCount;

  private boolean idle = true;
  /**
   * When input first arrived after the connection was last idle. No outstanding call can have
   * arrived earlier.
   */
  private long busySinceMillis;

  private long calls;
  private int firstXid;
  private int lastXid;
  private @Nullable NfsProcedure lastProcedure;
  private boolean reusesXids;
  private boolean hasCommands;
  private boolean isReconnection;

  ReplyTracker(Channel channel, LongSupplier sentBytes, Clock clock) {
    this.clock = clock;
    openedMicros = clock.elapsedMicros();
    if (channel.localAddress() instanceof InetSocketAddress gateway
        && channel.remoteAddress() instanceof InetSocketAddress client) {
      open = new OpenConnection(channel, gateway, client, sentBytes);
    }
  }

  void onInput() {
    if (idle) {
      idle = false;
      busySinceMillis = clock.elapsedMillis();
    }
  }

  void onCall(int xid, NfsProcedure procedure) {
    reusesXids |= lastProcedure != null && lastProcedure != procedure && lastXid == xid;
    hasCommands |= procedure.isCommand();
    firstXid = calls++ == 0 ? xid : firstXid;
    lastXid = xid;
    lastProcedure = procedure;
  }

  /**
   * Records that the cluster has failed to answer in time. The client may then retransmit at any
   * moment. So until the connection has been idle again, every reply counts as late enough to have
   * crossed a retransmission.
   */
  void onClusterDelay() {
    busySinceMillis = LONG_AGO;
  }

  /** Records that a reply of the given size has been queued for a call. */
  QueuedReply onReply(Arrival call, int bytes) {
    queuedBytes += bytes;
    long called = Math.min(call.earliestMillis(), busySinceMillis);
    return new QueuedReply(
        this,
        queuedBytes,
        idleCount,
        called,
        clock.elapsedMillis() - called < MIN_RETRANSMIT_MILLIS);
  }

  /**
   * Records that the connection is idle: every call that has arrived has been answered, and no
   * further call has begun to arrive.
   */
  void onIdle() {
    idleCount += idle ? 0 : 1;
    idle = true;
  }

  void onClosed() {
    open = null;
  }

  /** Returns the arrival record for a call that has just been read. */
  Arrival arrival() {
    return new Arrival(this, idleCount, busySinceMillis, clock.elapsedMillis());
  }

  /**
   * Returns whether the client has used the same xid for two consecutive calls of different
   * procedures.
   */
  boolean reusesXids() {
    return reusesXids;
  }

  /**
   * Returns whether this connection continues the calls of another connection, as when a mount
   * reconnects. It is asked when a call on this connection looks the same as a call on
   * {@code other}.
   *
   * <p>The answer is yes if the call arrived before this connection was first idle, {@code other}
   * had at least 16 calls without reusing an xid, and the two connections began with different
   * xids. A program that is run again begins with the same xid as before, and so does not count.
   * Once the answer is yes, it stays yes for this connection.
   */
  boolean isReconnectionOf(ReplyTracker other, Arrival call) {
    isReconnection |= call.idleCount() == 0
        && other.calls >= MIN_CALLS_OF_MOUNT
        && !other.reusesXids
        && firstXid != other.firstXid;
    return isReconnection;
  }

  boolean isOlderThan(ReplyTracker other) {
    return openedMicros < other.openedMicros;
  }

  /** Returns the gateway's port, or empty once the connection has closed. */
  Optional<Integer> port() {
    return Optional.ofNullable(open).map(ends -> ends.gateway().getPort());
  }

  /**
   * Returns whether the reply to a command may not have reached the client: the connection has
   * carried a command, and the client is not known to have read all replies.
   */
  boolean hasUnconfirmedReplies() {
    return hasCommands && receivedBytes < queuedBytes;
  }

  /**
   * Returns the gateway's end of this connection from the TCP table, or empty if the connection has
   * been closed or reset. After a reset, the table's entry for these addresses could belong to a
   * newer connection from the same client port.
   */
  Optional<TcpTable.Socket> gatewaySocket(TcpTable table) {
    return Optional.ofNullable(open)
        .filter(ends -> !SocketStatus.isBroken(ends.channel()))
        .flatMap(ends -> table.find(ends.gateway(), ends.client()));
  }

  /**
   * Returns the client's end of this connection from the TCP table, which lists it only if the
   * client is on the gateway's host.
   */
  Optional<TcpTable.Socket> clientSocket(TcpTable table) {
    return Optional.ofNullable(open).flatMap(ends -> table.find(ends.client(), ends.gateway()));
  }

  /**
   * Records how many bytes have been sent, just before the TCP table is read. Bytes that are sent
   * later may be missing from the table's queues, and must not be mistaken for bytes that the
   * client has read.
   */
  void beforeTableRead() {
    if (open != null) {
      sentBeforeTableRead = open.sentBytes().getAsLong();
    }
  }

  /**
   * Updates how many bytes the client is known to have read: {@code sent - unacknowledged -
   * unread}. For example, if 500 bytes were sent, 100 are unacknowledged and 150 lie unread in the
   * client's socket, the client has read 250.
   *
   * <p>The unread bytes of a client on another host are not visible, so nothing is learnt until
   * that client has closed its end. If it had left bytes unread, its kernel would have reset the
   * connection.
   *
   * @param table a TCP table that was read after the last call of {@link #beforeTableRead}
   * @param hasClosed whether the client closed its end so long ago that a reset would have arrived
   *     by now
   */
  void updateReceivedBytes(TcpTable table, boolean hasClosed) {
    Optional<TcpTable.Socket> own = gatewaySocket(table);
    Optional<TcpTable.Socket> client = clientSocket(table);
    if (own.isPresent() && (client.isPresent() || hasClosed)) {
      long undeliveredBytes = own.get().unacknowledgedBytes()
          + client.map(TcpTable.Socket::unreadBytes).orElse(0L);
      receivedBytes = Math.max(receivedBytes, sentBeforeTableRead - undeliveredBytes);
    }
  }
}
