package dev.tagma.internal.redis;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.BufferedInputStream;
import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** A client's socket, in text with one character for each byte. */
final class Wire implements AutoCloseable {
  final Socket socket = new Socket();
  private final InputStream in;

  Wire(int port) throws IOException {
    // A small buffer leaves what is unread in the gateway.
    socket.setReceiveBufferSize(64 << 10);
    socket.setTcpNoDelay(true);
    socket.connect(new InetSocketAddress(InetAddress.getLoopbackAddress(), port));
    in = new BufferedInputStream(socket.getInputStream());
  }

  static String array(String... words) {
    return "*" + words.length + "\r\n"
        + Stream.of(words).map(Wire::bulk).collect(Collectors.joining());
  }

  static String bulk(String value) {
    return "$" + value.length() + "\r\n" + value + "\r\n";
  }

  Wire send(String bytes) throws IOException {
    socket.getOutputStream().write(bytes.getBytes(ISO_8859_1));
    return this;
  }

  /** Sends a line, and returns the first line of the reply. */
  String ask(String inline) throws IOException {
    return send(inline + "\r\n").line();
  }

  String line() throws IOException {
    StringBuilder line = new StringBuilder();
    for (int next = in.read(); next != '\n'; next = in.read()) {
      if (next < 0) {
        throw new EOFException("closed after: " + line);
      }
      line.append((char) next);
    }
    assertThat(line).endsWith("\r");
    return line.substring(0, line.length() - 1);
  }

  void expect(String... lines) throws IOException {
    for (String line : lines) {
      assertThat(line()).isEqualTo(line);
    }
  }

  /** Reads a string that has no line break. */
  String value() throws IOException {
    String value = new String(in.readNBytes(Integer.parseInt(line().substring(1))), ISO_8859_1);
    expect("");
    return value;
  }

  /** Reads an array of such strings. */
  List<String> values() throws IOException {
    List<String> values = new ArrayList<>();
    for (int left = Integer.parseInt(line().substring(1)); left > 0; left--) {
      values.add(value());
    }
    return values;
  }

  /** Reads until the gateway closes the connection. */
  String rest() throws IOException {
    return new String(in.readAllBytes(), ISO_8859_1);
  }

  @Override
  public void close() throws IOException {
    socket.close();
  }
}
