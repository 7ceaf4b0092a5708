package dev.tagma.internal.nbd;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.tagma.internal.gateway.PendingConnection;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandlerContext;
import io.netty.handler.codec.ByteToMessageDecoder;
import io.netty.util.AttributeKey;
import java.util.List;
import java.util.Optional;

/**
 * The NBD handshake with a client that has not been admitted yet, in the mode that the NBD
 * specification calls FORCEDTLS. The client may start TLS, but learns nothing about the volumes. If
 * the gateway has already refused the client, its options are answered with the reason.
 */
@SuppressWarnings("FutureReturnValueIgnored") // A write that fails closes the connection.
final class NbdTlsNegotiation extends ByteToMessageDecoder {
  private static final int REP_ERR_POLICY = 0x80000002;
  private static final int REP_ERR_TLS_REQD = 0x80000005;
  private static final int MAX_OPTIONS = 16;
  private static final int MAX_OPTION_BYTES = 8 << 10;
  private static final AttributeKey<Integer> CLIENT_FLAGS = AttributeKey.valueOf("tagma-nbd-flags");

  private final PendingConnection connection;
  private final Channel channel;
  private int options;
  private boolean startedTls;

  private NbdTlsNegotiation(PendingConnection connection) {
    this.connection = connection;
    channel = connection.channel();
  }

  static void greet(PendingConnection connection) {
    NbdTlsNegotiation negotiation = new NbdTlsNegotiation(connection);
    connection.channel().pipeline().addLast(negotiation);
    negotiation.send(NbdNegotiation.greeting());
  }

  /**
   * Returns the flags that the client sent before TLS began, or empty if its connection has not
   * been through this negotiation.
   */
  static Optional<Integer> clientFlags(Channel channel) {
    return Optional.ofNullable(channel.attr(CLIENT_FLAGS).get());
  }

  @Override
  protected void decode(ChannelHandlerContext context, ByteBuf in, List<Object> out) {
    if (startedTls || !channel.isActive()) {
      return;
    }
    if (clientFlags(channel).isEmpty()) {
      if (in.readableBytes() >= Integer.BYTES) {
        handleFlags(in.readInt());
      }
    } else if (in.readableBytes() >= NbdNegotiation.OPTION_HEADER_BYTES) {
      ByteBuf header = in.slice();
      long magic = header.readLong();
      int option = header.readInt();
      long length = header.readUnsignedInt();
      if (magic != NbdNegotiation.IHAVEOPT || length > MAX_OPTION_BYTES) {
        connection.close(
            "it sent an option that is malformed, or over " + MAX_OPTION_BYTES + " bytes");
      } else if (header.readableBytes() >= length) {
        in.skipBytes(NbdNegotiation.OPTION_HEADER_BYTES + (int) length);
        handleOption(option, length > 0, in.isReadable());
      }
    }
  }

  @Override
  public void exceptionCaught(ChannelHandlerContext context, Throwable cause) {
    context.close();
  }

  private void handleFlags(int flags) {
    if (NbdNegotiation.areKnownFlags(flags) && (flags & NbdNegotiation.FLAG_FIXED_NEWSTYLE) != 0) {
      channel.attr(CLIENT_FLAGS).set(flags);
    } else {
      connection.close("it does not speak NBD with the fixed newstyle negotiation");
    }
  }

  private void handleOption(int option, boolean hasData, boolean hasMoreInput) {
    Optional<String> refusal = connection.refusalReason();
    if (option == NbdNegotiation.OPT_ABORT) {
      reply(option, NbdNegotiation.REP_ACK, "");
      channel.close();
    } else if (option == NbdNegotiation.OPT_EXPORT_NAME || ++options > MAX_OPTIONS) {
      // The protocol has no error reply to NBD_OPT_EXPORT_NAME.
      connection.close(refusal.isPresent() ? "it is not admitted" : "it did not start TLS");
    } else if (refusal.isPresent()) {
      reply(option, REP_ERR_POLICY, refusal.get());
    } else if (option != NbdNegotiation.OPT_STARTTLS) {
      reply(option, REP_ERR_TLS_REQD, "this gateway needs TLS");
    } else if (hasData) {
      reply(option, NbdNegotiation.REP_ERR_INVALID, "NBD_OPT_STARTTLS takes no data");
    } else if (hasMoreInput) {
      // Anyone on the network path could have added these unencrypted bytes, and after the TLS
      // handshake they would pass for the client's.
      connection.close("it sent more before TLS had started");
    } else {
      reply(option, NbdNegotiation.REP_ACK, "");
      startedTls = true;
      connection.startTls(() -> {
        connection.admit();
        channel.pipeline().remove(this);
      });
    }
  }

  private void reply(int option, int type, String message) {
    send(NbdNegotiation.reply(option, type, message.getBytes(UTF_8)));
  }

  private void send(byte[] bytes) {
    channel.writeAndFlush(Unpooled.wrappedBuffer(bytes), channel.voidPromise());
  }
}
