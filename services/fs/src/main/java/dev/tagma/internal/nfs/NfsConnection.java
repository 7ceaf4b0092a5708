package dev.tagma.internal.nfs;

import dev.tagma.Bytes;
import dev.tagma.internal.fs.NfsProcedure;
import dev.tagma.internal.gateway.host.SocketStatus;
import dev.tagma.internal.gateway.memory.BackpressureHandler;
import dev.tagma.internal.gateway.memory.ConnectionMemoryBudget;
import dev.tagma.internal.gateway.memory.ConnectionTransfers;
import dev.tagma.internal.gateway.memory.MemoryReservations.Reservation;
import dev.tagma.internal.gateway.memory.MemoryReservations.Use;
import dev.tagma.internal.text.RateLimitedLogger;
import dev.tagma.internal.text.Text;
import dev.tagma.internal.time.Clock;
import dev.tagma.internal.xdr.XdrException;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandlerContext;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * The gateway's handler for one NFS client's TCP connection, which reads calls and writes their
 * replies in any order. From the time a call is read until its reply has been written, it counts
 * against this connection's limits and against the memory budget that all connections share. While
 * either is used up, the socket is not read.
 */
@SuppressWarnings("FutureReturnValueIgnored") // A write that fails closes the connection.
final class NfsConnection extends BackpressureHandler {
  static final int MAX_PENDING_CALLS = 128;

  /** The memory that the Java objects of one call take, in addition to the call's bytes. */
  private static final int CALL_OVERHEAD_BYTES = 1024;

  /**
   * The memory that a reply may need beyond the estimated size of its result: for the RPC header,
   * and for the target of a symbolic link.
   */
  private static final int REPLY_OVERHEAD_BYTES = 4096;

  private final Channel channel;
  private final CallForwarder forwarder;
  private final ConnectionTransfers transfers;
  private final ReplyTracker replyTracker;
  /** The limit on {@code pendingBytes}, at which no further call is read. */
  private final long maxPendingBytes;

  private final RateLimitedLogger warnings;
  private final RpcRecordReader records = new RpcRecordReader();

  /** The memory reserved for the call that is being read, or null if no call is being read. */
  private @Nullable Reservation callMemory;

  private boolean awaitsMemory;
  private boolean closing;

  /**
   * Whether the socket held unread bytes when the latest reply was written. The client sent those
   * bytes before it had the reply, so the connection does not count as idle after that reply.
   */
  private boolean hadUnreadInput;

  private int pendingCalls;
  /** The total size of the pending calls and of their estimated results. */
  private long pendingBytes;
  /**
   * The procedure of the latest call that was forwarded to the cluster. No further call is read
   * while calls of its kind, commands or queries, are queued in the gateway and this connection has
   * a call pending.
   */
  private NfsProcedure lastForwarded = NfsProcedure.GETATTR;

  NfsConnection(
      Channel channel,
      CallForwarder forwarder,
      ConnectionMemoryBudget.Account account,
      long maxPendingBytes,
      RateLimitedLogger warnings) {
    super(channel, account);
    this.channel = channel;
    this.forwarder = forwarder;

    this.maxPendingBytes = maxPendingBytes;
    this.warnings = warnings;
    transfers = account.startTransfers();
    replyTracker = new ReplyTracker(channel, transfers::sentBytes, Clock.SYSTEM);
    // When the channel closes, its reserved memory passes to other connections at once, long before
    // Netty removes this handler. So the buffers that used this memory must be dropped now.
    channel.closeFuture().addListener(closed -> {
      records.discard();
      replyTracker.onClosed();
      forwarder.dropAbandonedCalls();
    });
  }

  @Override
  public void exceptionCaught(ChannelHandlerContext context, Throwable cause) {
    closeAfterError(cause);
  }

  /**
   * Returns whether the connection can take more input. A paused connection resumes only when one
   * of its own replies is sent or one of its reservations is granted. So a connection that waits
   * for neither must always have room, or it would never resume.
   */
  @Override
  protected boolean hasRoom() {
    return !awaitsMemory
        && (callMemory != null
            || pendingCalls == 0
            || (pendingCalls < MAX_PENDING_CALLS
                && pendingBytes < maxPendingBytes
                && !forwarder.isBacklogged(lastForwarded)));
  }

  @Override
  protected void consume(ByteBuf bytes) {
    replyTracker.onInput();
    try {
      if (callMemory == null) {
        records.begin(bytes).ifPresent(this::reserveForCall);
      } else {
        readCall(bytes, callMemory);
      }
    } catch (XdrException e) {
      closeAfterError(e);
    }
  }

  @Override
  protected void onEnd() {
    if (callMemory != null) {
      // The client closed its end in the middle of a call, so the rest of that call will never
      // come.
      records.discard();
      transfers.setReceiving(false);
      callMemory.release();
      callMemory = null;
    }
    if (pendingCalls == 0 && !closing) {
      closing = true;
      forwarder.detector().confirmRepliesThenClose(replyTracker, channel::close);
    }
  }

  /**
   * Reserves memory, and pauses the input until the reservation is granted and {@code then} has
   * run.
   */
  private void reserve(Use use, int bytes, Consumer<Reservation> then) {
    awaitsMemory = true;
    transfers.reserve(use, bytes, memory -> {
      awaitsMemory = false;
      then.accept(memory);
      feed();
    });
  }

  private void reserveForCall(int bytes) {
    reserve(Use.REQUEST, bytes + CALL_OVERHEAD_BYTES, memory -> {
      callMemory = memory;
      transfers.setReceiving(true);
    });
  }

  private void readCall(ByteBuf bytes, Reservation memory) {
    int before = records.size();
    Optional<Bytes> record = records.read(bytes);
    transfers.onReceived(record.map(Bytes::size).orElse(records.size()) - before);
    if (record.isPresent()) {
      callMemory = null;
      transfers.setReceiving(false);
      serve(record.get(), memory);
    }
  }

  /**
   * Handles one complete RPC record: reserves memory for its reply, and then answers it or forwards
   * it to the cluster.
   */
  private void serve(Bytes record, Reservation memory) {
    if (!(channel.remoteAddress() instanceof InetSocketAddress sender)) {
      return;
    }
    RpcDispatcher.Route route = RpcDispatcher.route(record, sender.getAddress());
    if (route instanceof RpcDispatcher.Forwarded call) {
      lastForwarded = call.request().procedure();
      replyTracker.onCall(call.xid(), lastForwarded);
      PendingCall pending = new PendingCall(call.xid(), record.size() + call.resultBytes(), memory);
      pending.reserveForReply(
          call.resultBytes(), () -> forwarder.send(call.request(), pending.costBytes, pending));
    } else if (route instanceof RpcDispatcher.Answered answered) {
      Bytes reply = answered.reply();
      PendingCall pending = new PendingCall(0, record.size() + reply.size(), memory);
      pending.reserveForReply(reply.size(), () -> pending.write(reply));
    }
  }

  private void closeAfterError(Throwable cause) {
    if (!(cause instanceof IOException)) {
      warnings.warn(
          "closed the connection from " + channel.remoteAddress() + ": " + Text.reason(cause));
    }
    channel.close();
  }

  /**
   * A call that has been read, and whose reply has not been written yet. It holds the memory
   * reservations for the call and for its reply.
   */
  private final class PendingCall implements CallForwarder.Waiter {
    /** The size of the call plus the estimated size of its result. */
    final int costBytes;

    private final int xid;
    private final List<Reservation> memory = new ArrayList<>(2);
    private final ReplyTracker.Arrival arrival = replyTracker.arrival();

    PendingCall(int xid, int costBytes, Reservation callReservation) {
      this.xid = xid;
      this.costBytes = costBytes;
      memory.add(callReservation);
      pendingCalls++;
      pendingBytes += costBytes;
    }

    void reserveForReply(int bytes, Runnable then) {
      reserve(Use.REPLY, bytes + REPLY_OVERHEAD_BYTES, replyReservation -> {
        memory.add(replyReservation);
        then.run();
      });
    }

    @Override
    public ReplyTracker.Arrival arrival() {
      return arrival;
    }

    @Override
    public boolean isDisconnected() {
      return !channel.isActive();
    }

    @Override
    public ReplyTracker.QueuedReply answer(Bytes result) {
      return write(RpcReply.success(xid, result));
    }

    /**
     * Records that the client may now retransmit, and closes the connection if the client has
     * closed its end. The gateway cannot tell whether such a client still waits for replies or has
     * left, and must not keep its connection throughout an outage.
     */
    @Override
    public void onClusterDelay() {
      replyTracker.onClusterDelay();
      if (hasEnded()) {
        channel.close();
      }
    }

    /** Queues a reply for sending, and returns the record by which its delivery is tracked. */
    ReplyTracker.QueuedReply write(Bytes reply) {
      hadUnreadInput = SocketStatus.hasUnreadBytes(channel);
      ReplyTracker.QueuedReply queued = replyTracker.onReply(arrival, Integer.BYTES + reply.size());
      transfers.send(
          Unpooled.wrappedBuffer(
              Unpooled.copyInt(RpcRecordReader.LAST_FRAGMENT | reply.size()),
              Unpooled.wrappedBuffer(reply.asByteBuffer())),
          this::onSent);
      return queued;
    }

    private void onSent() {
      memory.forEach(Reservation::release);
      pendingCalls--;
      pendingBytes -= costBytes;
      feed();
      if (pendingCalls == 0 && records.isBetweenRecords() && !hadUnreadInput) {
        replyTracker.onIdle();
      }
    }
  }
}
