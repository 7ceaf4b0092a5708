package dev.tagma.internal.redis;

import dev.tagma.Bytes;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.gateway.Memory;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.channel.socket.ChannelInputShutdownEvent;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.function.BooleanSupplier;

/**
 * Gives Netty's decoder a line at a time, while the connection has room. The decoder would turn a
 * whole read into messages at once, and goes on reading a socket that is paused.
 *
 * <p>Inline commands go past the decoder, which refuses a line that ends in a bare LF and replaces
 * bytes that are not UTF-8.
 */
final class Intake extends ChannelInboundHandlerAdapter {
  static final int INLINE_BYTES = 64 << 10;

  private final Assembler assembler;
  private final BooleanSupplier hasRoom;
  private final Memory.Account account;
  private final Deque<ByteBuf> unread = new ArrayDeque<>();
  private Encoder inline = new Encoder(0);
  private boolean ended;

  Intake(Assembler assembler, BooleanSupplier hasRoom, Memory.Account account) {
    this.assembler = assembler;
    this.hasRoom = hasRoom;
    this.account = account;
  }

  @Override
  public void channelRead(ChannelHandlerContext context, Object message) {
    ByteBuf bytes = (ByteBuf) message;
    unread.add(bytes);
    account.hold(bytes.capacity());
    feed(context);
  }

  @Override
  public void channelReadComplete(ChannelHandlerContext context) {
    // Passing this on is what would make the decoder read more.
  }

  @Override
  public void userEventTriggered(ChannelHandlerContext context, Object event) {
    ended |= event instanceof ChannelInputShutdownEvent;
    feed(context);
  }

  @Override
  public void handlerRemoved(ChannelHandlerContext context) {
    unread.forEach(ByteBuf::release);
    unread.clear();
  }

  /** Goes on with what has been read. It must not be called from within a read. */
  static void resume(Channel channel) {
    channel.pipeline().fireUserEventTriggered(Intake.class);
  }

  private void feed(ChannelHandlerContext context) {
    while (!unread.isEmpty() && hasRoom.getAsBoolean()) {
      ByteBuf bytes = unread.element();
      if (bytes.isReadable()) {
        feedLine(context, bytes);
      } else {
        account.free(bytes.capacity());
        unread.remove().release();
      }
    }
    context.channel().config().setAutoRead(unread.isEmpty() && !ended);
    if (ended && hasRoom.getAsBoolean()) {
      context.fireChannelRead(new Input.End());
    }
  }

  private void feedLine(ChannelHandlerContext context, ByteBuf bytes) {
    int beforeEnd = bytes.bytesBefore((byte) '\n');
    int length = beforeEnd < 0 ? bytes.readableBytes() : beforeEnd + 1;
    if (inline.size() == 0 && assembler.claims(bytes.getByte(bytes.readerIndex()))) {
      context.fireChannelRead(bytes.readRetainedSlice(length));
    } else if (inline.size() + length > INLINE_BYTES) {
      context.fireChannelRead(new Input.Broken("too big inline request"));
    } else {
      inline.raw(ByteBufUtil.getBytes(bytes.readSlice(length)));
      account.hold(length);
      if (beforeEnd >= 0) {
        Bytes line = inline.toBytes();
        inline = new Encoder(0);
        account.free(line.size());
        InlineCommand.parse(line).ifPresent(context::fireChannelRead);
      }
    }
  }
}
