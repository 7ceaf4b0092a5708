package dev.tagma.internal.nbd;

import dev.tagma.internal.gateway.Memory;
import dev.tagma.internal.util.Text;
import dev.tagma.internal.util.Warnings;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFutureListener;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.channel.socket.ChannelInputShutdownEvent;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** One client's socket, as exact numbers of bytes. What is not yet wanted is not read. */
@SuppressWarnings("FutureReturnValueIgnored") // A write that fails closes the connection.
final class Wire extends ChannelInboundHandlerAdapter {
  private final Channel channel;
  private final Memory.Account account;
  private final Warnings warnings;
  private final Deque<ByteBuf> unread = new ArrayDeque<>();
  private @Nullable Wanted wanted;
  private Runnable onEndOfInput = this::close;
  private boolean feeding;
  private boolean inputEnded;

  private record Wanted(ByteBuffer bytes, Runnable then) {}

  Wire(Channel channel, Memory.Account account, Warnings warnings) {
    this.channel = channel;
    this.account = account;
    this.warnings = warnings;
  }

  /** Hands over the next bytes when they have all come. */
  void expect(int length, Consumer<ByteBuffer> then) {
    expectArray(length, bytes -> then.accept(ByteBuffer.wrap(bytes)));
  }

  void expectArray(int length, Consumer<byte[]> then) {
    account.hold(length);
    if (channel.isActive()) {
      byte[] bytes = new byte[length];
      wanted = new Wanted(ByteBuffer.wrap(bytes), () -> then.accept(bytes));
      feed();
    }
  }

  /** Says what to do when bytes are wanted that will never come. */
  void atEndOfInput(Runnable action) {
    onEndOfInput = action;
  }

  void send(Runnable whenSent, byte[]... parts) {
    ByteBuf bytes = Unpooled.wrappedBuffer(parts);
    int length = bytes.readableBytes();
    account.hold(length);
    channel
        .writeAndFlush(bytes)
        .addListener(ChannelFutureListener.CLOSE_ON_FAILURE)
        .addListener(sent -> {
          account.free(length);
          whenSent.run();
        });
  }

  /** Counts bytes that wait for something other than the socket, or with less than 0 frees them. */
  void hold(int bytes) {
    account.hold(bytes);
  }

  boolean isOpen() {
    return channel.isActive();
  }

  void close() {
    channel.close();
  }

  /** Closes it because the client broke a rule. */
  void reject(String reason) {
    if (channel.isActive()) {
      warnings.warn("closed the connection from " + channel.remoteAddress() + ": " + reason);
      close();
    }
  }

  @Override
  public void channelRead(ChannelHandlerContext context, Object message) {
    unread.add((ByteBuf) message);
    feed();
  }

  @Override
  public void userEventTriggered(ChannelHandlerContext context, Object event) {
    inputEnded |= event instanceof ChannelInputShutdownEvent;
    feed();
  }

  @Override
  public void handlerRemoved(ChannelHandlerContext context) {
    unread.forEach(ByteBuf::release);
    unread.clear();
  }

  @Override
  public void exceptionCaught(ChannelHandlerContext context, Throwable cause) {
    if (cause instanceof IOException) {
      close();
    } else {
      reject(Text.reason(cause));
    }
  }

  private void feed() {
    // Whoever is given bytes asks for the next, and so leads here again.
    if (feeding) {
      return;
    }
    feeding = true;
    try {
      for (Wanted next; (next = wanted) != null && channel.isActive() && fill(next.bytes()); ) {
        wanted = null;
        account.free(next.bytes().capacity());
        next.then().run();
      }
    } finally {
      feeding = false;
    }
    channel.config().setAutoRead(unread.isEmpty() && !inputEnded);
    if (inputEnded && wanted != null) {
      wanted = null;
      onEndOfInput.run();
    }
  }

  private boolean fill(ByteBuffer bytes) {
    while (bytes.hasRemaining() && !unread.isEmpty()) {
      ByteBuf next = unread.element();
      int count = Math.min(bytes.remaining(), next.readableBytes());
      next.readBytes(bytes.slice(bytes.position(), count));
      bytes.position(bytes.position() + count);
      if (!next.isReadable()) {
        unread.remove().release();
      }
    }
    return !bytes.hasRemaining();
  }
}
