package dev.tagma.internal.nbd;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.gateway.memory.BackpressureHandler;
import dev.tagma.internal.gateway.memory.ConnectionMemoryBudget;
import dev.tagma.internal.gateway.memory.ConnectionTransfers;
import dev.tagma.internal.gateway.memory.MemoryReservations.Reservation;
import dev.tagma.internal.gateway.memory.MemoryReservations.Use;
import dev.tagma.internal.text.RateLimitedLogger;
import dev.tagma.internal.text.Text;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandlerContext;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * An NBD client's socket, from which the caller asks for an exact number of bytes at a time. The
 * socket is not read while no bytes are asked for.
 */
@SuppressWarnings("FutureReturnValueIgnored") // A write that fails closes the connection.
final class NbdSocket extends BackpressureHandler {
  /** The most bytes that are read without reserving memory. It is enough for any NBD header. */
  private static final int MAX_UNRESERVED_BYTES = 64;

  private final Channel channel;
  private final ConnectionMemoryBudget.Account account;
  private final RateLimitedLogger warnings;
  private final ConnectionTransfers transfers;

  private @Nullable PendingRead pendingRead;
  private Runnable onEndOfInput = this::close;

  /** A buffer that is being filled from the socket, and the action to run when it is full. */
  private record PendingRead(ByteBuffer bytes, Runnable then) {}

  NbdSocket(Channel channel, ConnectionMemoryBudget.Account account, RateLimitedLogger warnings) {
    super(channel, account);
    this.channel = channel;
    this.account = account;
    this.warnings = warnings;
    transfers = account.startTransfers();
    channel.closeFuture().addListener(closed -> pendingRead = null);
  }

  /** Passes the next {@code length} bytes to {@code then}, once they have all arrived. */
  void expect(int length, Consumer<ByteBuffer> then) {
    if (length <= MAX_UNRESERVED_BYTES) {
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

  /**
   * Reserves memory, and passes the reservation to {@code then} as soon as there is room. If the
   * connection closes first, {@code then} is never called.
   */
  void reserve(Use use, int bytes, Consumer<Reservation> then) {
    transfers.reserve(use, bytes, then);
  }

  private void expectArray(int length, Consumer<byte[]> then) {
    if (channel.isActive() && length == 0) {
      then.accept(new byte[0]);
    } else if (channel.isActive()) {
      byte[] bytes = new byte[length];
      pendingRead = new PendingRead(ByteBuffer.wrap(bytes), () -> then.accept(bytes));
      feed();
    }
  }

  /**
   * Reads bytes as {@link #expect} does, for a caller that has already reserved the memory for
   * them.
   */
  void expectReserved(int length, Consumer<byte[]> then) {
    transfers.setReceiving(true);
    expectArray(length, bytes -> {
      transfers.setReceiving(false);
      then.accept(bytes);
    });
  }

  /**
   * Sets the action to run if the client ends its input while bytes are expected. By default the
   * socket is closed.
   */
  void atEndOfInput(Runnable action) {
    onEndOfInput = action;
  }

  /**
   * Sends bytes for which the caller has no reservation. They are charged to the connection's
   * memory account until they have been sent.
   */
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

  /** Logs that the client has broken a rule, and closes the connection. */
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
    return pendingRead != null;
  }

  @Override
  protected void consume(ByteBuf bytes) {
    PendingRead next = requireNonNull(pendingRead);
    ByteBuffer into = next.bytes();
    int count = Math.min(into.remaining(), bytes.readableBytes());
    bytes.readBytes(into.slice(into.position(), count));
    transfers.onReceived(count);
    if (!into.position(into.position() + count).hasRemaining()) {
      pendingRead = null;

      next.then().run();
    }
  }

  @Override
  protected void onEnd() {
    if (pendingRead != null) {
      pendingRead = null;
      onEndOfInput.run();
    }
  }
}
