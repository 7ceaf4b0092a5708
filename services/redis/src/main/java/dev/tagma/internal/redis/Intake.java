package dev.tagma.internal.redis;

import static java.util.Objects.requireNonNull;

import dev.tagma.Bytes;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.gateway.Inlet;
import dev.tagma.internal.gateway.Memory;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandlerContext;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/**
 * Gives Netty's decoder a line at a time, while the connection has room. The decoder would turn a
 * whole read into messages at once, and goes on reading a socket that is paused.
 *
 * <p>Inline commands go past the decoder, which refuses a line that ends in a bare LF and replaces
 * bytes that are not UTF-8.
 */
final class Intake extends Inlet {
  static final int INLINE_BYTES = 64 << 10;

  private final Assembler assembler;
  private final BooleanSupplier hasRoom;
  private final Memory.Account account;

  private @Nullable ChannelHandlerContext added;
  private Encoder inline = new Encoder(0);

  Intake(Channel channel, Assembler assembler, BooleanSupplier hasRoom, Memory.Account account) {
    super(channel, account);
    this.assembler = assembler;
    this.hasRoom = hasRoom;
    this.account = account;
  }

  /** Goes on with what has been read. It must not be called from within a read. */
  static void resume(Channel channel) {
    channel.pipeline().fireUserEventTriggered(Intake.class);
  }

  @Override
  public void handlerAdded(ChannelHandlerContext context) {
    added = context;
  }

  @Override
  protected boolean hasRoom() {
    return hasRoom.getAsBoolean();
  }

  @Override
  protected void onEnd() {
    if (hasRoom()) {
      requireNonNull(added).fireChannelRead(new Input.End());
    }
  }

  @Override
  protected void consume(ByteBuf bytes) {
    ChannelHandlerContext context = requireNonNull(added);
    int beforeEnd = bytes.bytesBefore((byte) '\n');
    int length = beforeEnd < 0 ? bytes.readableBytes() : beforeEnd + 1;
    if (inline.size() == 0 && assembler.claims(bytes.getByte(bytes.readerIndex()))) {
      context.fireChannelRead(bytes.readRetainedSlice(length));
    } else if (inline.size() == 0 && OtherProtocols.isBinary(bytes.getByte(bytes.readerIndex()))) {
      context.fireChannelRead(
          new Input.Broken("this is no command; if it is TLS, the gateway has no --tls-cert"));
    } else if (inline.size() + length > INLINE_BYTES) {
      context.fireChannelRead(new Input.Broken("too big inline request"));
    } else {
      inline.raw(ByteBufUtil.getBytes(bytes.readSlice(length)));
      account.hold(length);
      if (beforeEnd >= 0) {
        Bytes line = inline.toBytes();
        inline = new Encoder(0);
        account.free(line.size());
        InlineCommand.parse(line)
            .map(input -> input instanceof Input.Whole whole
                    && OtherProtocols.isHttpRequestLine(whole.words())
                ? new Input.End()
                : input)
            .ifPresent(context::fireChannelRead);
      }
    }
  }
}
