package dev.tagma.internal.nbd;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.gateway.Inlet;
import dev.tagma.internal.gateway.Memory;
import dev.tagma.internal.gateway.Reservations.Reservation;
import dev.tagma.internal.gateway.Reservations.Use;
import dev.tagma.internal.gateway.Transfers;
import dev.tagma.internal.util.Text;
import dev.tagma.internal.util.Warnings;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandlerContext;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** One client's socket, as exact numbers of bytes. What is not yet wanted is not read. */
@SuppressWarnings("FutureReturnValueIgnored") // A write that fails closes the connection.
final class Wire extends Inlet {
  /** So many bytes, as of a header, are read without a reservation. */
  private static final int HEADER_BYTES = 64;

  private final Channel channel;
  private final Memory.Account account;
  private final Warnings warnings;
  private final Transfers transfers;

  private @Nullable Wanted wanted;
  private Runnable onEndOfInput = this::close;

  private record Wanted(ByteBuffer bytes, Runnable then) {}

  Wire(Channel channel, Memory.Account account, Warnings warnings) {
    super(channel, account);
    this.channel = channel;
    this.account = account;
    this.warnings = warnings;
    transfers = account.startTransfers();
    channel.closeFuture().addListener(closed -> wanted = null);
  }

  /** Hands over the next bytes when they have all come. */
  void expect(int length, Consumer<ByteBuffer> then) {
    if (length <= HEADER_BYTES) {
      expectArray(length, bytes -> then.accept(ByteBuffer.wrap(bytes)));
    } else {
      reserve(
          Use.REQUEST,
          length,
          memory -> expectReserved(length, bytes -> {
            memory.release();
            then.accept(ByteBuffer.wrap(bytes));
          }));
    }
  }

  /** Hands over memory when there is room for it, unless the connection has closed by then. */
  void reserve(Use use, int bytes, Consumer<Reservation> then) {
    transfers.reserve(use, bytes, then);
  }

  private void expectArray(int length, Consumer<byte[]> then) {
    if (channel.isActive() && length == 0) {
      then.accept(new byte[0]);
    } else if (channel.isActive()) {
      byte[] bytes = new byte[length];
      wanted = new Wanted(ByteBuffer.wrap(bytes), () -> then.accept(bytes));
      feed();
    }
  }

  /** Does as {@link #expect}, for a caller that has reserved the memory. */
  void expectReserved(int length, Consumer<byte[]> then) {
    transfers.setReceiving(true);
    expectArray(length, bytes -> {
      transfers.setReceiving(false);
      then.accept(bytes);
    });
  }

  /** Says what to do when bytes are wanted that will never come. */
  void atEndOfInput(Runnable action) {
    onEndOfInput = action;
  }

  /** Sends bytes for which nothing has been reserved. */
  void send(Runnable whenSent, byte[]... parts) {
    int length = Stream.of(parts).mapToInt(part -> part.length).sum();
    account.hold(length);
    sendReserved(
        () -> {
          account.free(length);
          whenSent.run();
        },
        parts);
  }

  void sendReserved(Runnable whenSent, byte[]... parts) {
    transfers.send(Unpooled.wrappedBuffer(parts), whenSent);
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
    transfers.onReceived(count);
    if (!into.position(into.position() + count).hasRemaining()) {
      wanted = null;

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
