package dev.tagma.internal.nfs;

import dev.tagma.internal.fs.Procedure;
import dev.tagma.internal.gateway.Sockets;
import dev.tagma.internal.util.Clock;
import io.netty.channel.Channel;
import java.net.InetSocketAddress;
import java.util.Optional;
import java.util.function.LongSupplier;
import org.jspecify.annotations.Nullable;

/**
 * What is known of which replies have reached one connection's client. {@link Repeats} keeps this
 * after the connection has closed, so it then refers to nothing.
 */
final class Receipts {
  /** No client is expected to retransmit on a working connection sooner. Linux waits 60 s. */
  static final long RETRANSMIT_MILLIS = 1_000;

  /** A connection with so many calls, each with a new xid, shows a client that counts its xids. */
  private static final int COUNTING_CALLS = 16;

  private static final long LONG_AGO = Long.MIN_VALUE / 2;

  /**
   * When a call came.
   *
   * @param idleCount how often the connection had been idle by then
   * @param earliestMillis the earliest time at which it may have reached the gateway's host
   */
  record Arrival(Receipts connection, long idleCount, long earliestMillis, long millis) {}

  /**
   * A reply that has been queued.
   *
   * @param end how many bytes the client has read when it has the whole reply
   * @param idleCount how often the connection had been idle before it
   * @param calledMillis the earliest time at which its call may have reached the gateway's host
   * @param isPrompt whether it left before its client can have retransmitted
   */
  record Reply(Receipts connection, long end, long idleCount, long calledMillis, boolean isPrompt) {
    boolean isReceived() {
      return connection.receivedBytes >= end;
    }

    void markReceived() {
      connection.receivedBytes = Math.max(connection.receivedBytes, end);
    }

    /** Returns it as the reply to a client that has retransmitted, and so may again. */
    Reply late() {
      return new Reply(connection, end, idleCount, LONG_AGO, false);
    }
  }

  private record Open(
      Channel channel,
      InetSocketAddress gateway,
      InetSocketAddress client,
      LongSupplier sentBytes) {}

  private final Clock clock;
  private final long openedMicros;
  private @Nullable Open open;
  private long queuedBytes;
  private long sentBeforeReading;
  private long receivedBytes;
  private long idleCount;
  private boolean idle = true;
  private long busySince;
  private long calls;
  private int firstXid;
  private int lastXid;
  private @Nullable Procedure lastProcedure;
  private boolean reusesXids;
  private boolean hasChanges;
  private boolean isReconnection;

  Receipts(Channel channel, LongSupplier sentBytes, Clock clock) {
    this.clock = clock;
    openedMicros = clock.elapsedMicros();
    if (channel.localAddress() instanceof InetSocketAddress gateway
        && channel.remoteAddress() instanceof InetSocketAddress client) {
      open = new Open(channel, gateway, client, sentBytes);
    }
  }

  void onInput() {
    if (idle) {
      idle = false;
      busySince = clock.elapsedMillis();
    }
  }

  void onCall(int xid, Procedure procedure) {
    reusesXids |= lastProcedure != null && lastProcedure != procedure && lastXid == xid;
    hasChanges |= procedure.changes();
    firstXid = calls++ == 0 ? xid : firstXid;
    lastXid = xid;
    lastProcedure = procedure;
  }

  /** Notes that the cluster has failed to answer in time. */
  void onDelay() {
    busySince = LONG_AGO;
  }

  Reply onReply(Arrival call, int bytes) {
    queuedBytes += bytes;
    long called = Math.min(call.earliestMillis(), busySince);
    return new Reply(
        this, queuedBytes, idleCount, called, clock.elapsedMillis() - called < RETRANSMIT_MILLIS);
  }

  /** Notes that every call which has come is answered, and that no other has begun. */
  void onIdle() {
    idleCount += idle ? 0 : 1;
    idle = true;
  }

  void onClosed() {
    open = null;
  }

  Arrival arrival() {
    return new Arrival(this, idleCount, busySince, clock.elapsedMillis());
  }

  /** Returns whether the client has given two different calls in a row the same xid. */
  boolean reusesXids() {
    return reusesXids;
  }

  /**
   * Returns whether this connection's client goes on where that of another stopped, as a mount does
   * and a program that is run again does not. It is asked when a call repeats one of the other's.
   */
  boolean resumes(Receipts other, Arrival call) {
    isReconnection |= call.idleCount() == 0
        && other.calls >= COUNTING_CALLS
        && !other.reusesXids
        && firstXid != other.firstXid;
    return isReconnection;
  }

  boolean isOlderThan(Receipts other) {
    return openedMicros < other.openedMicros;
  }

  /** Returns the gateway's port, or nothing once the connection has closed. */
  Optional<Integer> port() {
    return Optional.ofNullable(open).map(ends -> ends.gateway().getPort());
  }

  /** Returns whether the reply to a change may not have reached the client. */
  boolean isInDoubt() {
    return hasChanges && receivedBytes < queuedBytes;
  }

  /**
   * Returns the gateway's socket, unless the client has reset the connection. After a reset, the
   * table may list a newer connection from the same port in its place.
   */
  Optional<TcpTable.Socket> gatewaySocket(TcpTable table) {
    return Optional.ofNullable(open)
        .filter(ends -> !Sockets.isBroken(ends.channel()))
        .flatMap(ends -> table.find(ends.gateway(), ends.client()));
  }

  /** Returns the client's socket, if that is on this host. */
  Optional<TcpTable.Socket> clientSocket(TcpTable table) {
    return Optional.ofNullable(open).flatMap(ends -> table.find(ends.client(), ends.gateway()));
  }

  /** Notes that a table is about to be read. Its queues may lack the bytes that are sent later. */
  void beforeReading() {
    if (open != null) {
      sentBeforeReading = open.sentBytes().getAsLong();
    }
  }

  /**
   * Learns how much the client has read. Of a client on another host, that shows only once it has
   * closed its end: had it left bytes unread, its kernel would have reset the connection.
   *
   * @param table was read after the last {@link #beforeReading}
   * @param hasClosed whether the client closed its end so long ago that a reset would have come
   */
  void learn(TcpTable table, boolean hasClosed) {
    Optional<TcpTable.Socket> own = gatewaySocket(table);
    Optional<TcpTable.Socket> client = clientSocket(table);
    if (own.isPresent() && (client.isPresent() || hasClosed)) {
      long onTheWay = own.get().unacknowledgedBytes()
          + client.map(TcpTable.Socket::unreadBytes).orElse(0L);
      receivedBytes = Math.max(receivedBytes, sentBeforeReading - onTheWay);
    }
  }
}
