package dev.tagma.internal.cli;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.BufferedInputStream;
import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.net.SocketAddress;
import java.nio.ByteBuffer;
import java.nio.channels.Channels;
import java.nio.channels.SocketChannel;
import java.util.ArrayList;
import java.util.List;

/**
 * A minimal Redis client that returns each reply with its RESP type, so that tests can compare
 * replies exactly. Its strings have one character for each byte (ISO 8859-1).
 */
final class RespClient implements AutoCloseable {
  private final SocketChannel channel;
  private final InputStream in;

  /**
   * One RESP reply.
   *
   * @param text the character that gives the reply's type, followed by the rest of its line or by
   *     its bulk string. A null bulk string is {@code nil}
   * @param items the elements of an array, or the alternating keys and values of a map
   */
  record RespReply(String text, List<RespReply> items) {}

  RespClient(SocketAddress address) throws IOException {
    channel = SocketChannel.open(address);
    in = new BufferedInputStream(Channels.newInputStream(channel));
  }

  /** Sends one command and returns the text of its reply, such as {@code :1} or {@code $value}. */
  String call(String... words) throws IOException {
    return pipeline(List.of(List.of(words))).get(0).text();
  }

  /** Sends all the commands at once, and then reads one reply for each. */
  List<RespReply> pipeline(List<List<String>> commands) throws IOException {
    StringBuilder out = new StringBuilder();
    for (List<String> words : commands) {
      out.append('*').append(words.size()).append("\r\n");
      words.forEach(word ->
          out.append('$').append(word.length()).append("\r\n").append(word).append("\r\n"));
    }
    channel.write(ByteBuffer.wrap(out.toString().getBytes(ISO_8859_1)));
    return readReplies(commands.size());
  }

  @Override
  public void close() throws IOException {
    channel.close();
  }

  private List<RespReply> readReplies(int count) throws IOException {
    List<RespReply> replies = new ArrayList<>();
    while (replies.size() < count) {
      String line = readLine();
      char type = line.charAt(0);
      int size = "$*%".indexOf(type) < 0 ? -1 : Integer.parseInt(line.substring(1));
      if (size < 0) {
        replies.add(new RespReply(line.equals("$-1") ? "nil" : line, List.of()));
      } else if (type == '$') {
        replies.add(new RespReply("$" + new String(in.readNBytes(size), ISO_8859_1), List.of()));
        assertThat(readLine()).isEmpty();
      } else {
        replies.add(new RespReply(line, readReplies(type == '%' ? 2 * size : size)));
      }
    }
    return replies;
  }

  private String readLine() throws IOException {
    StringBuilder line = new StringBuilder();
    for (int next = in.read(); next != '\n'; next = in.read()) {
      if (next < 0) {
        throw new EOFException("the server closed the connection");
      }
      line.append((char) next);
    }
    return line.substring(0, line.length() - 1);
  }
}
