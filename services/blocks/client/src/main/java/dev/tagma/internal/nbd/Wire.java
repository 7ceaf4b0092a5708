package dev.tagma.internal.nbd;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.gateway.Inlet;
import dev.tagma.internal.gateway.Memory;
import dev.tagma.internal.util.Text;
import dev.tagma.internal.util.Warnings;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFutureListener;
import io.netty.channel.ChannelHandlerContext;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** One client's socket, as exact numbers of bytes. What is not yet wanted is not read. */
@SuppressWarnings("FutureReturnValueIgnored") // A write that fails closes the connection.
final class Wire extends Inlet {
  private final Channel channel;
  private final Memory.Account account;
  private final Warnings warnings;

  private @Nullable Wanted wanted;
  private Runnable onEndOfInput = this::close;

  private record Wanted(ByteBuffer bytes, Runnable then) {}

  Wire(Channel channel, Memory.Account account, Warnings warnings) {
    super(channel, account);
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
    if (channel.isActive() && length == 0) {
      then.accept(new byte[0]);
    } else if (channel.isActive()) {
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
  public void exceptionCaught(ChannelHandlerContext context, Throwable cause) {
    if (cause instanceof IOException) {
      close();
    } else {
      reject(Text.reason(cause));
    }
  }

  @Override
  protected boolean hasRoom() {
    return wanted != null;
  }

  @Override
  protected void consume(ByteBuf bytes) {
    Wanted next = requireNonNull(wanted);
    ByteBuffer into = next.bytes();
    int count = Math.min(into.remaining(), bytes.readableBytes());
    bytes.readBytes(into.slice(into.position(), count));
    if (!into.position(into.position() + count).hasRemaining()) {
      wanted = null;
      account.free(into.capacity());
      next.then().run();
    }
  }

  @Override
  protected void onEnd() {
    if (wanted != null) {
      wanted = null;
      onEndOfInput.run();
    }
  }
}
