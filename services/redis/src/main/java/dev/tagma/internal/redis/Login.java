package dev.tagma.internal.redis;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static java.nio.charset.StandardCharsets.UTF_8;

import dev.tagma.Bytes;
import dev.tagma.internal.gateway.PendingConnection;
import dev.tagma.internal.kv.redis.CommandError;
import dev.tagma.internal.kv.redis.Reply;
import dev.tagma.internal.kv.redis.Words;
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
 * Talks to a client until it is admitted. It has a small parser of its own, so that such a client
 * reaches neither the memory nor the code that serves the others. The command with the right
 * password is left unread, for the {@link Connection} to answer.
 */
@SuppressWarnings("FutureReturnValueIgnored") // A write that fails closes the connection.
final class Login extends ByteToMessageDecoder {
  static final int MAX_COMMANDS = 16;
  static final int MAX_COMMAND_BYTES = 4 << 10;

  private static final String NOAUTH = "NOAUTH Authentication required.";

  /** Clients recognise these words of Redis, and then try again with a password. */
  private static final String HELLO_NOAUTH =
      "NOAUTH HELLO must be called with the client already authenticated, otherwise the HELLO"
          + " <proto> AUTH <user> <pass> option can be used to authenticate the client and select"
          + " the RESP protocol version at the same time";

  private static final Pattern ARRAY_HEADER = Pattern.compile("\\*[0-9]\r\n");
  private static final Pattern STRING_HEADER = Pattern.compile("\\$[0-9]{1,4}\r\n");
  private static final Input UNREADABLE = new Input.Broken("no command, or too large a one");

  private final PendingConnection connection;
  private final Channel channel;
  private int commands;
  private boolean ended;

  private Login(PendingConnection connection) {
    this.connection = connection;
    channel = connection.channel();
  }

  static void greet(PendingConnection connection) {
    Login login = new Login(connection);
    connection.channel().pipeline().addLast(login);
    if (connection.needsTls()) {
      connection.startTls(() -> {
        if (connection.refusal().isEmpty() && !connection.needsPassword()) {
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
    Optional<String> refusal = connection.refusal();
    if (refusal.isPresent()) {
      end("-DENIED " + refusal.get());
      return;
    }
    ByteBuf ahead = in.slice(in.readerIndex(), Math.min(in.readableBytes(), MAX_COMMAND_BYTES));
    Optional<Input> input = in.getByte(in.readerIndex()) == '*' ? array(ahead) : inline(ahead);
    if (input.isEmpty()) {
      if (in.readableBytes() >= MAX_COMMAND_BYTES) {
        end("-" + NOAUTH);
      }
    } else if (!(input.get() instanceof Input.Whole whole) || ++commands > MAX_COMMANDS) {
      end("-" + NOAUTH);
    } else if (!whole.words().isEmpty() && logsIn(whole.words())) {
      admit();
    } else {
      in.skipBytes(ahead.readerIndex());
    }
  }

  @Override
  public void exceptionCaught(ChannelHandlerContext context, Throwable cause) {
    context.close();
  }

  /** Returns whether a command gives the right password, and otherwise answers it. */
  private boolean logsIn(List<Bytes> words) {
    String name = Words.folded(words.get(0));
    if (OtherProtocols.isHttp(words) || name.equals("quit")) {
      end(name.equals("quit") ? "+OK" : "-" + NOAUTH);
      return false;
    }
    List<Bytes> arguments = words.subList(1, words.size());
    Settings trial = new Settings(0, connection.password());
    Reply reply = CommandError.caught(() -> switch (name) {
      case "auth" -> trial.auth(arguments);
      case "hello" -> trial.hello(arguments);
      default -> new Reply.Failure(NOAUTH);
    });
    if (!connection.needsPassword()) {
      return true;
    }
    String error = "-" + (reply instanceof Reply.Failure failure ? failure.text() : HELLO_NOAUTH);
    if (connection.password().isOverLimit()) {
      end(error);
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

  private void end(String line) {
    ended = true;
    send(line);
    channel.close();
  }

  private void send(String line) {
    channel.writeAndFlush(
        Unpooled.copiedBuffer(Resp.oneLine(line) + "\r\n", UTF_8), channel.voidPromise());
  }

  /** Reads a line, if all of it has come. An empty one is a command without words. */
  private static Optional<Input> inline(ByteBuf in) {
    int length = in.bytesBefore((byte) '\n') + 1;
    return length == 0
        ? Optional.empty()
        : InlineCommand.parse(take(in, length)).or(() -> Optional.of(new Input.Whole(List.of())));
  }

  /** Reads an array of strings, if all of it has come. */
  private static Optional<Input> array(ByteBuf in) {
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
        words.add(take(in, number));
        in.skipBytes(2);
      }
    }
    return Optional.of(new Input.Whole(words));
  }

  private static Bytes take(ByteBuf in, int length) {
    return Bytes.of(ByteBufUtil.getBytes(in.readSlice(length)));
  }
}
