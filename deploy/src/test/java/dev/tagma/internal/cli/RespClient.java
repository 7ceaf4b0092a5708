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

/** A Redis client that hides nothing of a reply. Text has one character for each byte. */
final class RespClient implements AutoCloseable {
  private final SocketChannel channel;
  private final InputStream in;

  /**
   * A reply.
   *
   * @param text its type's character, then its line or its string
   * @param items the parts of an array or a map
   */
  record Answer(String text, List<Answer> items) {}

  RespClient(SocketAddress address) throws IOException {
    channel = SocketChannel.open(address);
    in = new BufferedInputStream(Channels.newInputStream(channel));
  }

  /** Returns the text of one command's reply, such as {@code :1} or {@code $value}. */
  String call(String... words) throws IOException {
    return pipeline(List.of(List.of(words))).get(0).text();
  }

  List<Answer> pipeline(List<List<String>> commands) throws IOException {
    StringBuilder out = new StringBuilder();
    for (List<String> words : commands) {
      out.append('*').append(words.size()).append("\r\n");
      words.forEach(word ->
          out.append('$').append(word.length()).append("\r\n").append(word).append("\r\n"));
    }
    channel.write(ByteBuffer.wrap(out.toString().getBytes(ISO_8859_1)));
    return read(commands.size());
  }

  @Override
  public void close() throws IOException {
    channel.close();
  }

  private List<Answer> read(int count) throws IOException {
    List<Answer> answers = new ArrayList<>();
    while (answers.size() < count) {
      String line = line();
      char type = line.charAt(0);
      int size = "$*%".indexOf(type) < 0 ? -1 : Integer.parseInt(line.substring(1));
      if (size < 0) {
        answers.add(new Answer(line.equals("$-1") ? "nil" : line, List.of()));
      } else if (type == '$') {
        answers.add(new Answer("$" + new String(in.readNBytes(size), ISO_8859_1), List.of()));
        assertThat(line()).isEmpty();
      } else {
        answers.add(new Answer(line, read(type == '%' ? 2 * size : size)));
      }
    }
    return answers;
  }

  private String line() throws IOException {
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
