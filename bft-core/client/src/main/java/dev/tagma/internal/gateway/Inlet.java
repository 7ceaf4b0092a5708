package dev.tagma.internal.gateway;

import io.netty.buffer.ByteBuf;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.channel.socket.ChannelInputShutdownEvent;
import java.util.ArrayDeque;
import java.util.Deque;

/** Holds what a client has sent until its connection wants it. Meanwhile the socket is not read. */
public abstract class Inlet extends ChannelInboundHandlerAdapter {
  private final Channel channel;
  private final Memory.Account account;
  private final Deque<ByteBuf> unread = new ArrayDeque<>();
  private boolean feeding;
  private boolean ended;

  protected Inlet(Channel channel, Memory.Account account) {
    this.channel = channel;
    this.account = account;
  }

  /** Returns whether it wants more bytes now. */
  protected abstract boolean hasRoom();

  /** Reads some of the bytes, of which there is at least one. */
  protected abstract void consume(ByteBuf bytes);

  /** Is told, again and again, that all has been consumed and no more will come. */
  protected abstract void onEnd();

  /** Returns whether the client has closed its end. */
  protected final boolean hasEnded() {
    return ended;
  }

  /** Goes on with what has been read, as far as there is room. */
  protected final void feed() {
    // Consuming can make room, and so lead here again.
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
        // A connection that has closed meanwhile has released it.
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
    // Passing this on would make a decoder read from a socket that is paused.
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
