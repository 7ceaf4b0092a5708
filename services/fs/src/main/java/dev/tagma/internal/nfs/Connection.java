package dev.tagma.internal.nfs;

import dev.tagma.Bytes;
import dev.tagma.internal.fs.Procedure;
import dev.tagma.internal.gateway.Inlet;
import dev.tagma.internal.gateway.Memory;
import dev.tagma.internal.gateway.Reservations.Reservation;
import dev.tagma.internal.gateway.Reservations.Use;
import dev.tagma.internal.gateway.Sockets;
import dev.tagma.internal.gateway.Transfers;
import dev.tagma.internal.util.Clock;
import dev.tagma.internal.util.Text;
import dev.tagma.internal.util.Warnings;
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
 * One client's connection. Its calls are answered in any order. Each takes up room from when it is
 * read until its reply has been written, in the connection and in the memory that all connections
 * share. Without room the socket is not read.
 */
@SuppressWarnings("FutureReturnValueIgnored") // A write that fails closes the connection.
final class Connection extends Inlet {
  static final int PENDING_CALLS = 128;

  /** What the objects of a call take, beside its bytes. */
  private static final int CALL_OVERHEAD_BYTES = 1024;

  /** What a reply may take beyond its estimate: its header, and the target of a symbolic link. */
  private static final int REPLY_OVERHEAD_BYTES = 4096;

  private final Channel channel;
  private final Relay relay;
  private final Transfers transfers;
  private final Receipts receipts;
  private final long roomBytes;
  private final Warnings warnings;
  private final RecordReader records = new RecordReader();

  /** The memory of the call that is being read. */
  private @Nullable Reservation callMemory;

  private boolean awaitsMemory;
  private boolean closing;

  /** Whether bytes lay unread in the socket before the latest reply, and so did not follow it. */
  private boolean moreHadCome;

  private int pendingCalls;
  private long pendingBytes;
  private Procedure lastForwarded = Procedure.GETATTR;

  Connection(
      Channel channel, Relay relay, Memory.Account account, long roomBytes, Warnings warnings) {
    super(channel, account);
    this.channel = channel;
    this.relay = relay;

    this.roomBytes = roomBytes;
    this.warnings = warnings;
    transfers = account.startTransfers();
    receipts = new Receipts(channel, transfers::sentBytes, Clock.SYSTEM);
    // Others get its memory at once, long before this handler is removed.
    channel.closeFuture().addListener(closed -> {
      records.discard();
      receipts.onClosed();
      relay.dropUnwanted();
    });
  }

  @Override
  public void exceptionCaught(ChannelHandlerContext context, Throwable cause) {
    abort(cause);
  }

  /** Only its own replies and reservations wake it, so one that awaits neither always has room. */
  @Override
  protected boolean hasRoom() {
    return !awaitsMemory
        && (callMemory != null
            || pendingCalls == 0
            || (pendingCalls < PENDING_CALLS
                && pendingBytes < roomBytes
                && !relay.isBacklogged(lastForwarded)));
  }

  @Override
  protected void consume(ByteBuf bytes) {
    receipts.onInput();
    try {
      if (callMemory == null) {
        records.begin(bytes).ifPresent(this::reserveForCall);
      } else {
        readCall(bytes, callMemory);
      }
    } catch (XdrException e) {
      abort(e);
    }
  }

  @Override
  protected void onEnd() {
    if (callMemory != null) {
      // The rest of this call will never come.
      records.discard();
      transfers.setReceiving(false);
      callMemory.release();
      callMemory = null;
    }
    if (pendingCalls == 0 && !closing) {
      closing = true;
      relay.repeats().awaitLastReceipt(receipts, channel::close);
    }
  }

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

  private void serve(Bytes record, Reservation memory) {
    if (!(channel.remoteAddress() instanceof InetSocketAddress sender)) {
      return;
    }
    Dispatcher.Route route = Dispatcher.route(record, sender.getAddress());
    if (route instanceof Dispatcher.Forwarded call) {
      lastForwarded = call.request().procedure();
      receipts.onCall(call.xid(), lastForwarded);
      Pending pending = new Pending(call.xid(), record.size() + call.resultBytes(), memory);
      pending.reserveForReply(
          call.resultBytes(), () -> relay.send(call.request(), pending.cost, pending));
    } else if (route instanceof Dispatcher.Answered answered) {
      Bytes reply = answered.reply();
      Pending pending = new Pending(0, record.size() + reply.size(), memory);
      pending.reserveForReply(reply.size(), () -> pending.write(reply));
    }
  }

  private void abort(Throwable cause) {
    if (!(cause instanceof IOException)) {
      warnings.warn(
          "closed the connection from " + channel.remoteAddress() + ": " + Text.reason(cause));
    }
    channel.close();
  }

  /** A call whose reply has not been written. */
  private final class Pending implements Relay.Waiter {
    final int cost;

    private final int xid;
    private final List<Reservation> memory = new ArrayList<>(2);
    private final Receipts.Arrival arrival = receipts.arrival();

    Pending(int xid, int cost, Reservation ofCall) {
      this.xid = xid;
      this.cost = cost;
      memory.add(ofCall);
      pendingCalls++;
      pendingBytes += cost;
    }

    void reserveForReply(int bytes, Runnable then) {
      reserve(Use.REPLY, bytes + REPLY_OVERHEAD_BYTES, ofReply -> {
        memory.add(ofReply);
        then.run();
      });
    }

    @Override
    public Receipts.Arrival arrival() {
      return arrival;
    }

    @Override
    public boolean isGone() {
      return !channel.isActive();
    }

    @Override
    public Receipts.Reply answer(Bytes result) {
      return write(RpcReply.success(xid, result));
    }

    /** A client that has closed its end looks the same whether it still reads or has left. */
    @Override
    public void onDelay() {
      receipts.onDelay();
      if (hasEnded()) {
        channel.close();
      }
    }

    Receipts.Reply write(Bytes reply) {
      moreHadCome = Sockets.hasUnreadBytes(channel);
      Receipts.Reply receipt = receipts.onReply(arrival, Integer.BYTES + reply.size());
      transfers.send(
          Unpooled.wrappedBuffer(
              Unpooled.copyInt(RecordReader.LAST_FRAGMENT | reply.size()),
              Unpooled.wrappedBuffer(reply.asByteBuffer())),
          this::onSent);
      return receipt;
    }

    private void onSent() {
      memory.forEach(Reservation::release);
      pendingCalls--;
      pendingBytes -= cost;
      feed();
      if (pendingCalls == 0 && records.isBetweenRecords() && !moreHadCome) {
        receipts.onIdle();
      }
    }
  }
}
