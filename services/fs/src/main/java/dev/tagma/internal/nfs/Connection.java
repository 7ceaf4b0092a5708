package dev.tagma.internal.nfs;

import dev.tagma.Bytes;
import dev.tagma.internal.fs.Procedure;
import dev.tagma.internal.gateway.Inlet;
import dev.tagma.internal.gateway.Memory;
import dev.tagma.internal.util.Text;
import dev.tagma.internal.util.Warnings;
import dev.tagma.internal.xdr.XdrException;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFutureListener;
import io.netty.channel.ChannelHandlerContext;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.Optional;

/**
 * One client's connection. Its calls are answered in any order. Each takes up room from when it is
 * read until its reply has been written, and without room the socket is not read.
 */
@SuppressWarnings("FutureReturnValueIgnored") // A write that fails closes the connection.
final class Connection extends Inlet {
  static final int PENDING_CALLS = 128;

  private final Channel channel;
  private final Relay relay;
  private final Memory.Account account;
  private final long roomBytes;
  private final Warnings warnings;
  private final RecordReader records = new RecordReader();

  private int pendingCalls;
  private long pendingBytes;
  private Procedure lastForwarded = Procedure.GETATTR;

  Connection(
      Channel channel, Relay relay, Memory.Account account, long roomBytes, Warnings warnings) {
    super(channel, account);
    this.channel = channel;
    this.relay = relay;
    this.account = account;
    this.roomBytes = roomBytes;
    this.warnings = warnings;
  }

  @Override
  public void exceptionCaught(ChannelHandlerContext context, Throwable cause) {
    abort(cause);
  }

  /** Only its own replies wake it, so a connection with no call always has room. */
  @Override
  protected boolean hasRoom() {
    return pendingCalls == 0
        || (pendingCalls < PENDING_CALLS
            && pendingBytes < roomBytes
            && !relay.isBacklogged(lastForwarded));
  }

  @Override
  protected void consume(ByteBuf bytes) {
    try {
      int held = records.held();
      Optional<Bytes> record = records.read(bytes);
      account.hold(records.held() - held);
      record.ifPresent(this::serve);
    } catch (XdrException e) {
      abort(e);
    }
  }

  @Override
  protected void onEnd() {
    if (pendingCalls == 0) {
      channel.close();
    }
  }

  @Override
  public void handlerRemoved(ChannelHandlerContext context) {
    super.handlerRemoved(context);
    relay.dropUnwanted();
  }

  private void serve(Bytes record) {
    if (!(channel.remoteAddress() instanceof InetSocketAddress sender)) {
      return;
    }
    Dispatcher.Route route = Dispatcher.route(record, sender.getAddress());
    if (route instanceof Dispatcher.Forwarded call) {
      Pending pending = new Pending(call.xid(), record.size(), call.resultBytes());
      lastForwarded = call.request().procedure();
      relay.send(call.request(), pending.cost, pending);
    } else if (route instanceof Dispatcher.Answered answered) {
      new Pending(0, record.size(), answered.reply().size()).write(answered.reply());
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
    private final int callBytes;

    Pending(int xid, int callBytes, int resultBytes) {
      this.xid = xid;
      this.callBytes = callBytes;
      cost = callBytes + resultBytes;
      pendingCalls++;
      pendingBytes += cost;
      account.hold(callBytes);
    }

    @Override
    public boolean isGone() {
      return !channel.isActive();
    }

    @Override
    public void answer(Bytes result) {
      write(RpcReply.success(xid, result));
    }

    /** A client that has closed its end looks the same whether it still reads or has left. */
    @Override
    public void onDelay() {
      if (hasEnded()) {
        channel.close();
      }
    }

    void write(Bytes reply) {
      int size = reply.size();
      account.hold(size - callBytes);
      channel
          .writeAndFlush(Unpooled.wrappedBuffer(
              Unpooled.copyInt(RecordReader.LAST_FRAGMENT | size),
              Unpooled.wrappedBuffer(reply.asByteBuffer())))
          .addListener(ChannelFutureListener.CLOSE_ON_FAILURE)
          .addListener(written -> {
            account.free(size);
            pendingCalls--;
            pendingBytes -= cost;
            feed();
          });
    }
  }
}
