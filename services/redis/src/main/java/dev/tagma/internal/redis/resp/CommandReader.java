package dev.tagma.internal.redis.resp;

import dev.tagma.Bytes;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.gateway.memory.BackpressureHandler;
import dev.tagma.internal.gateway.memory.ConnectionMemoryBudget;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import io.netty.channel.Channel;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;

/**
 * Turns a client's bytes into commands, one at a time, and only while the connection has room for
 * another. A command that begins with {@code *} goes to {@link ArrayCommandParser}, and any other
 * line to {@link InlineCommandParser}.
 */
public final class CommandReader extends BackpressureHandler {
  public static final int MAX_INLINE_BYTES = 64 << 10;

  private final ConnectionMemoryBudget.Account account;
  private final BooleanSupplier hasRoom;
  private final Consumer<ClientInput> onInput;
  private final ArrayCommandParser arrays;

  /** The part of an inline command that has arrived so far. */
  private Encoder inlineBuffer = new Encoder(0);

  /**
   * @param hasRoom tells whether the connection takes more input. It must be false for good once
   *     {@code onInput} has been given malformed input or the end of the input
   */
  public CommandReader(
      Channel channel,
      ConnectionMemoryBudget.Account account,
      BooleanSupplier hasRoom,
      Consumer<ClientInput> onInput) {
    super(channel, account);
    this.account = account;
    this.hasRoom = hasRoom;
    this.onInput = onInput;
    arrays = new ArrayCommandParser(account);
  }

  /**
   * Continues with the bytes that are already buffered, after the connection has made room. It must
   * not be called from within a read.
   */
  public static void resume(Channel channel) {
    channel.pipeline().fireUserEventTriggered(CommandReader.class);
  }

  /** Frees the words of the command that is being read, because the connection has closed. */
  public void discardCommand() {
    arrays.discardCommand();
  }

  @Override
  protected boolean hasRoom() {
    return hasRoom.getAsBoolean();
  }

  @Override
  protected void onEnd() {
    if (hasRoom()) {
      onInput.accept(new ClientInput.EndOfInput());
    }
  }

  @Override
  protected void consume(ByteBuf bytes) {
    byte first = bytes.getByte(bytes.readerIndex());
    if (inlineBuffer.size() > 0) {
      readInline(bytes);
    } else if (first == '*' || arrays.isInCommand()) {
      ClientInput input = arrays.parse(bytes);
      if (input != null) {
        onInput.accept(input);
      }
    } else if (CrossProtocolGuard.isBinary(first)) {
      onInput.accept(new ClientInput.Malformed(
          "this is no command; if it is TLS, the gateway has no --tls-cert"));
    } else {
      readInline(bytes);
    }
  }

  private void readInline(ByteBuf bytes) {
    int bytesBeforeNewline = bytes.bytesBefore((byte) '\n');
    int length = bytesBeforeNewline < 0 ? bytes.readableBytes() : bytesBeforeNewline + 1;
    if (inlineBuffer.size() + length > MAX_INLINE_BYTES) {
      onInput.accept(new ClientInput.Malformed("too big inline request"));
      return;
    }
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
          .ifPresent(onInput);
    }
  }
}
