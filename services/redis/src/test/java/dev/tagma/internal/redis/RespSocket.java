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

/**
 * A test client's raw socket to the gateway. It sends and reads strings in ISO 8859-1, so that each
 * character is one byte.
 */
public final class RespSocket implements AutoCloseable {
  final Socket socket = new Socket();
  private final InputStream in;

  RespSocket(int port) throws IOException {
    // With a small receive buffer, replies that the test has not read stay in the gateway, where
    // they count towards its limits.
    socket.setReceiveBufferSize(64 << 10);
    socket.setTcpNoDelay(true);
    socket.connect(new InetSocketAddress(InetAddress.getLoopbackAddress(), port));
    in = new BufferedInputStream(socket.getInputStream());
  }

  /** Encodes a command as a RESP array of bulk strings. */
  static String array(String... words) {
    return "*" + words.length + "\r\n"
        + Stream.of(words).map(RespSocket::bulk).collect(Collectors.joining());
  }

  static String bulk(String value) {
    return "$" + value.length() + "\r\n" + value + "\r\n";
  }

  public RespSocket send(String bytes) throws IOException {
    socket.getOutputStream().write(bytes.getBytes(ISO_8859_1));
    return this;
  }

  /** Sends an inline command, and returns the first line of the reply. */
  String ask(String inline) throws IOException {
    return send(inline + "\r\n").readLine();
  }

  String readLine() throws IOException {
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

  public void expect(String... lines) throws IOException {
    for (String line : lines) {
      assertThat(readLine()).isEqualTo(line);
    }
  }

  /** Reads a RESP bulk string. */
  String readBulk() throws IOException {
    String value = new String(in.readNBytes(Integer.parseInt(readLine().substring(1))), ISO_8859_1);
    expect("");
    return value;
  }

  /** Reads a RESP array of bulk strings. */
  public List<String> readBulks() throws IOException {
    List<String> values = new ArrayList<>();
    for (int left = Integer.parseInt(readLine().substring(1)); left > 0; left--) {
      values.add(readBulk());
    }
    return values;
  }

  /** Returns everything that the gateway sends until it closes the connection. */
  String readUntilClosed() throws IOException {
    return new String(in.readAllBytes(), ISO_8859_1);
  }

  @Override
  public void close() throws IOException {
    socket.close();
  }
}
