package dev.tagma.internal.redis;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static java.nio.charset.StandardCharsets.UTF_8;

import dev.tagma.Bytes;
import dev.tagma.internal.gateway.PendingConnection;
import dev.tagma.internal.kv.redis.CommandWords;
import dev.tagma.internal.kv.redis.RedisCommandException;
import dev.tagma.internal.kv.redis.RedisReply;
import dev.tagma.internal.redis.command.ConnectionSettings;
import dev.tagma.internal.redis.resp.ClientInput;
import dev.tagma.internal.redis.resp.CrossProtocolGuard;
import dev.tagma.internal.redis.resp.InlineCommandParser;
import dev.tagma.internal.redis.resp.RespWriter;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import io.netty.buffer.Unpooled;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandlerContext;
import io.netty.handler.codec.ByteToMessageDecoder;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.regex.Pattern;

/**
 * Handles a Redis client that is not admitted yet: it sets up TLS, checks the password, or tells
 * the client that it is refused.
 *
 * <p>It has a small parser of its own, so that an unauthenticated client reaches neither the memory
 * budget nor the code that serves admitted clients. The command with the right password is left
 * unread, for the {@link RedisConnection} to answer.
 */
@SuppressWarnings("FutureReturnValueIgnored") // A write that fails closes the connection.
final class LoginHandler extends ByteToMessageDecoder {
  /** How many commands a client may send before it is admitted. */
  static final int MAX_COMMANDS = 16;

  static final int MAX_COMMAND_BYTES = 4 << 10;

  private static final String NOAUTH = "NOAUTH Authentication required.";

  /** Redis's exact error text, which clients recognise and answer by retrying with a password. */
  private static final String HELLO_NOAUTH =
      "NOAUTH HELLO must be called with the client already authenticated, otherwise the HELLO"
          + " <proto> AUTH <user> <pass> option can be used to authenticate the client and select"
          + " the RESP protocol version at the same time";

  private static final Pattern ARRAY_HEADER = Pattern.compile("\\*[0-9]\r\n");
  private static final Pattern STRING_HEADER = Pattern.compile("\\$[0-9]{1,4}\r\n");
  private static final ClientInput UNREADABLE =
      new ClientInput.Malformed("no command, or too large a one");

  private final PendingConnection connection;
  private final Channel channel;
  private int commandCount;
  /** Whether the client has been admitted or disconnected, so that no more input is parsed here. */
  private boolean ended;

  private LoginHandler(PendingConnection connection) {
    this.connection = connection;
    channel = connection.channel();
  }

  /** Starts the login of a connection that was not admitted at once. */
  static void start(PendingConnection connection) {
    LoginHandler login = new LoginHandler(connection);
    connection.channel().pipeline().addLast(login);
    if (connection.needsTls()) {
      connection.startTls(() -> {
        if (connection.refusalReason().isEmpty() && !connection.needsPassword()) {
          login.admit();
        }
      });
    }
  }

  @Override
  protected void decode(ChannelHandlerContext context, ByteBuf in, List<Object> out) {
    if (ended) {
      return;
    }
    Optional<String> refusal = connection.refusalReason();
    if (refusal.isPresent()) {
      sendAndClose("-DENIED " + refusal.get());
      return;
    }
    ByteBuf lookahead = in.slice(in.readerIndex(), Math.min(in.readableBytes(), MAX_COMMAND_BYTES));
    Optional<ClientInput> input =
        in.getByte(in.readerIndex()) == '*' ? readArray(lookahead) : readInline(lookahead);
    if (input.isEmpty()) {
      if (in.readableBytes() >= MAX_COMMAND_BYTES) {
        sendAndClose("-" + NOAUTH);
      }
    } else if (!(input.get() instanceof ClientInput.Complete complete)
        || ++commandCount > MAX_COMMANDS) {
      sendAndClose("-" + NOAUTH);
    } else if (!complete.words().isEmpty() && tryLogin(complete.words())) {
      admit();
    } else {
      in.skipBytes(lookahead.readerIndex());
    }
  }

  @Override
  public void exceptionCaught(ChannelHandlerContext context, Throwable cause) {
    context.close();
  }

  /**
   * Returns true if a command logs in with the right password. Otherwise it sends the command's
   * reply, closes the connection if necessary, and returns false.
   */
  private boolean tryLogin(List<Bytes> words) {
    String name = CommandWords.toKeyword(words.get(0));
    if (CrossProtocolGuard.isHttp(words) || name.equals("quit")) {
      sendAndClose(name.equals("quit") ? "+OK" : "-" + NOAUTH);
      return false;
    }
    List<Bytes> arguments = words.subList(1, words.size());
    // These settings are thrown away. After a login, the connection runs the command again.
    ConnectionSettings scratchSettings = new ConnectionSettings(0, connection.password());
    RedisReply reply = RedisCommandException.replyOrError(() -> switch (name) {
      case "auth" -> scratchSettings.auth(arguments);
      case "hello" -> scratchSettings.hello(arguments);
      default -> new RedisReply.Failure(NOAUTH);
    });
    if (!connection.needsPassword()) {
      return true;
    }
    String error =
        "-" + (reply instanceof RedisReply.Failure failure ? failure.text() : HELLO_NOAUTH);
    if (connection.password().isOverLimit()) {
      sendAndClose(error);
    } else {
      send(error);
    }
    return false;
  }

  private void admit() {
    ended = true;
    connection.admit();
    channel.pipeline().remove(this);
  }

  private void sendAndClose(String line) {
    ended = true;
    send(line);
    channel.close();
  }

  private void send(String line) {
    channel.writeAndFlush(
        Unpooled.copiedBuffer(RespWriter.oneLine(line) + "\r\n", UTF_8), channel.voidPromise());
  }

  /**
   * Parses an inline command, or returns empty if its line is incomplete. A blank line gives a
   * command without words.
   */
  private static Optional<ClientInput> readInline(ByteBuf in) {
    int length = in.bytesBefore((byte) '\n') + 1;
    return length == 0
        ? Optional.empty()
        : InlineCommandParser.parse(readBytes(in, length))
            .or(() -> Optional.of(new ClientInput.Complete(List.of())));
  }

  /** Parses a RESP array of at most nine strings, or returns empty if it is incomplete. */
  private static Optional<ClientInput> readArray(ByteBuf in) {
    List<Bytes> words = new ArrayList<>();
    int count = -1;
    while (words.size() != count) {
      int lineBytes = in.bytesBefore((byte) '\n') + 1;
      if (lineBytes == 0) {
        return Optional.empty();
      }
      String line = in.readCharSequence(lineBytes, US_ASCII).toString();
      if (!(count < 0 ? ARRAY_HEADER : STRING_HEADER).matcher(line).matches()) {
        return Optional.of(UNREADABLE);
      }
      int number = Integer.parseInt(line.substring(1).strip());
      if (count < 0) {
        count = number;
      } else if (in.readableBytes() < number + 2) {
        return Optional.empty();
      } else {
        words.add(readBytes(in, number));
        in.skipBytes(2);
      }
    }
    return Optional.of(new ClientInput.Complete(words));
  }

  private static Bytes readBytes(ByteBuf in, int length) {
    return Bytes.of(ByteBufUtil.getBytes(in.readSlice(length)));
  }
}
