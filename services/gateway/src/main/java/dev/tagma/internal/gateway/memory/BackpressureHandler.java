package dev.tagma.internal.gateway.memory;

import io.netty.buffer.ByteBuf;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.channel.socket.ChannelInputShutdownEvent;
import java.util.ArrayDeque;
import java.util.Deque;

/**
 * A channel handler that buffers a peer's bytes until its subclass has room for them. The socket is
 * not read while bytes are buffered, so a fast peer cannot fill the gateway's memory.
 */
public abstract class BackpressureHandler extends ChannelInboundHandlerAdapter {
  private final Channel channel;
  private final ConnectionMemoryBudget.Account account;
  /**
   * The buffers that have been read from the socket but not fully consumed. They are charged to the
   * connection's memory account.
   */
  private final Deque<ByteBuf> unread = new ArrayDeque<>();

  private boolean feeding;
  private boolean ended;

  protected BackpressureHandler(Channel channel, ConnectionMemoryBudget.Account account) {
    this.channel = channel;
    this.account = account;
  }

  /** Returns whether the subclass can consume more bytes now. */
  protected abstract boolean hasRoom();

  /** Consumes some or all of the readable bytes. At least one byte is readable. */
  protected abstract void consume(ByteBuf bytes);

  /**
   * Reports that the peer has closed its sending side, and that all its bytes have been consumed.
   * It may be called more than once.
   */
  protected abstract void onEnd();

  /** Returns whether the peer has closed its sending side of the connection. */
  protected final boolean hasEnded() {
    return ended;
  }

  /**
   * Passes buffered bytes to {@link #consume} while there is room, and resumes reading the socket
   * once the buffer is empty. A subclass must call this whenever it has made room.
   */
  protected final void feed() {
    // Consuming bytes can make room and so call this method again. The outer call's loop does the
    // work.
    if (feeding) {
      return;
    }
    feeding = true;
    try {
      while (channel.isActive() && !unread.isEmpty() && hasRoom()) {
        ByteBuf bytes = unread.element();
        if (bytes.isReadable()) {
          consume(bytes);
        }
        // If the connection closed while the bytes were consumed, the buffer has already been
        // released.
        if (!unread.isEmpty() && !bytes.isReadable()) {
          account.free(bytes.capacity());
          unread.remove().release();
        }
      }
    } finally {
      feeding = false;
    }
    channel.config().setAutoRead(unread.isEmpty() && !ended);
    if (ended && unread.isEmpty()) {
      onEnd();
    }
  }

  @Override
  public final void channelRead(ChannelHandlerContext context, Object message) {
    ByteBuf bytes = (ByteBuf) message;
    unread.add(bytes);
    account.hold(bytes.capacity());
    feed();
  }

  @Override
  public final void channelReadComplete(ChannelHandlerContext context) {
    // Do not pass this event on. It would make a decoder read from a socket that is paused.
  }

  @Override
  public final void userEventTriggered(ChannelHandlerContext context, Object event) {
    ended |= event instanceof ChannelInputShutdownEvent;
    feed();
  }

  @Override
  public void handlerRemoved(ChannelHandlerContext context) {
    unread.forEach(ByteBuf::release);
    unread.clear();
  }
}
