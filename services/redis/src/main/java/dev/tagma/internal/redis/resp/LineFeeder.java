package dev.tagma.internal.redis.resp;

import static java.util.Objects.requireNonNull;

import dev.tagma.Bytes;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.gateway.memory.BackpressureHandler;
import dev.tagma.internal.gateway.memory.ConnectionMemoryBudget;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandlerContext;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/**
 * Feeds a client's bytes to Netty's {@code RedisDecoder} one line at a time, and only while the
 * connection has room for more commands. Left alone, the decoder would turn a whole socket read
 * into messages at once, and would keep reading a socket that is paused.
 *
 * <p>Inline commands bypass the decoder and go to {@link InlineCommandParser}, because the decoder
 * rejects a line that ends in a bare LF, and replaces bytes that are not UTF-8.
 */
public final class LineFeeder extends BackpressureHandler {
  public static final int MAX_INLINE_BYTES = 64 << 10;

  private final CommandAssembler assembler;
  private final BooleanSupplier hasRoom;
  private final ConnectionMemoryBudget.Account account;

  private @Nullable ChannelHandlerContext handlerContext;
  /** The part of an inline command that has arrived so far. */
  private Encoder inlineBuffer = new Encoder(0);

  public LineFeeder(
      Channel channel,
      CommandAssembler assembler,
      BooleanSupplier hasRoom,
      ConnectionMemoryBudget.Account account) {
    super(channel, account);
    this.assembler = assembler;
    this.hasRoom = hasRoom;
    this.account = account;
  }

  /**
   * Continues feeding the bytes that are already buffered, after the connection has made room. It
   * must not be called from within a read.
   */
  public static void resume(Channel channel) {
    channel.pipeline().fireUserEventTriggered(LineFeeder.class);
  }

  @Override
  public void handlerAdded(ChannelHandlerContext context) {
    handlerContext = context;
  }

  @Override
  protected boolean hasRoom() {
    return hasRoom.getAsBoolean();
  }

  @Override
  protected void onEnd() {
    if (hasRoom()) {
      requireNonNull(handlerContext).fireChannelRead(new ClientInput.EndOfInput());
    }
  }

  @Override
  protected void consume(ByteBuf bytes) {
    ChannelHandlerContext context = requireNonNull(handlerContext);
    int bytesBeforeNewline = bytes.bytesBefore((byte) '\n');
    int length = bytesBeforeNewline < 0 ? bytes.readableBytes() : bytesBeforeNewline + 1;
    if (inlineBuffer.size() == 0
        && assembler.beginsOrContinuesArray(bytes.getByte(bytes.readerIndex()))) {
      context.fireChannelRead(bytes.readRetainedSlice(length));
    } else if (inlineBuffer.size() == 0
        && CrossProtocolGuard.isBinary(bytes.getByte(bytes.readerIndex()))) {
      context.fireChannelRead(new ClientInput.Malformed(
          "this is no command; if it is TLS, the gateway has no --tls-cert"));
    } else if (inlineBuffer.size() + length > MAX_INLINE_BYTES) {
      context.fireChannelRead(new ClientInput.Malformed("too big inline request"));
    } else {
      inlineBuffer.raw(ByteBufUtil.getBytes(bytes.readSlice(length)));
      account.hold(length);
      if (bytesBeforeNewline >= 0) {
        Bytes line = inlineBuffer.toBytes();
        inlineBuffer = new Encoder(0);
        account.free(line.size());
        InlineCommandParser.parse(line)
            .map(input -> input instanceof ClientInput.Complete complete
                    && CrossProtocolGuard.isHttpRequestLine(complete.words())
                ? new ClientInput.EndOfInput()
                : input)
            .ifPresent(context::fireChannelRead);
      }
    }
  }
}
