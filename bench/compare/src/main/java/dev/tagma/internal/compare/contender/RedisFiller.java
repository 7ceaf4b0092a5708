package dev.tagma.internal.compare.contender;

import static java.nio.charset.StandardCharsets.US_ASCII;

import dev.tagma.internal.compare.load.Writes;
import dev.tagma.internal.error.FatalException;
import java.io.BufferedOutputStream;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.OutputStream;
import java.net.InetAddress;
import java.net.Socket;
import java.util.Optional;

/**
 * Writes every key once to a Redis server or gateway. {@code redis-cli --pipe} would not do: its
 * pipeline has no bound, so its commands would time out in a gateway whose cluster has just
 * started.
 */
final class RedisFiller {
  private static final int PIPELINE = 5_000;
  private static final int ATTEMPTS = 10;

  /** A prime above any number of keys, so that {@code i * SCATTER % keys} visits each key once. */
  private static final long SCATTER = 2_654_435_761L;

  private static final byte[] BEFORE_KEY =
      ("*3\r\n$3\r\nSET\r\n$" + Writes.KEY_BYTES + "\r\n").getBytes(US_ASCII);
  private static final byte[] BEFORE_VALUE =
      ("\r\n$" + Writes.VALUE_BYTES + "\r\n").getBytes(US_ASCII);
  private static final byte[] END = "\r\n".getBytes(US_ASCII);

  private final OutputStream out;
  private final BufferedReader in;
  private final int keys;

  private RedisFiller(Socket socket, int keys) throws IOException {
    socket.setSoTimeout((int) Child.TIMEOUT.toMillis());
    socket.setTcpNoDelay(true);
    out = new BufferedOutputStream(socket.getOutputStream(), 1 << 16);
    in = new BufferedReader(new InputStreamReader(socket.getInputStream(), US_ASCII));
    this.keys = keys;
  }

  static void fill(int port, int keys) throws IOException {
    try (Socket socket = new Socket(InetAddress.getLoopbackAddress(), port)) {
      RedisFiller filler = new RedisFiller(socket, keys);
      for (int from = 0; from < keys; from += PIPELINE) {
        filler.writeWithRetries(from, Math.min(keys, from + PIPELINE));
      }
    }
  }

  private void writeWithRetries(int from, int to) throws IOException {
    Optional<String> error = write(from, to);
    for (int attempt = 1; error.isPresent(); attempt++) {
      if (attempt == ATTEMPTS) {
        throw new FatalException("the keys could not be written: " + error.get());
      }
      System.err.println("  writing some keys again, after " + error.get());
      error = write(from, to);
    }
  }

  /** Sends one pipeline, and returns the last error among its replies. */
  private Optional<String> write(int from, int to) throws IOException {
    for (int i = from; i < to; i++) {
      out.write(BEFORE_KEY);
      // Keys that came in their order would be unusually easy to store.
      out.write(Writes.key(i * SCATTER % keys));
      out.write(BEFORE_VALUE);
      out.write(Writes.randomValue());
      out.write(END);
    }
    out.flush();
    Optional<String> error = Optional.empty();
    for (int i = from; i < to; i++) {
      String reply = in.readLine();
      if (reply == null) {
        throw new FatalException("the server closed the connection while the keys were written");
      }
      if (!reply.equals("+OK")) {
        error = Optional.of(reply);
      }
    }
    return error;
  }
}
