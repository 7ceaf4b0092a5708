package dev.tagma.internal.usig;

import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.usig.daemon.CounterAnswer;
import dev.tagma.internal.usig.daemon.CounterRequest;
import dev.tagma.internal.usig.daemon.UnixSockets;
import java.io.BufferedInputStream;
import java.io.Closeable;
import java.io.DataInputStream;
import java.io.EOFException;
import java.io.IOException;
import java.net.StandardProtocolFamily;
import java.nio.channels.Channels;
import java.nio.channels.SocketChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import jdk.net.ExtendedSocketOptions;

/**
 * One Unix-socket connection to the process of a trusted counter. Only {@link #close} is
 * thread-safe.
 */
final class CounterConnection implements Closeable {
  /**
   * How long to wait for the counter. A timeout is needed because a Xen vchan (the channel from a
   * guest to dom0) can stall without closing. Giving up is safe, since every request may be
   * repeated.
   */
  private static final int TIMEOUT_SECONDS = 20;

  /**
   * The most bytes that are skipped before the answer to a HELLO request. A Xen vchan can still
   * hold answers that were meant for an earlier connection, but fewer bytes of them than this.
   */
  private static final int MAX_STALE_BYTES = 16 << 10;

  private final SocketChannel channel;
  private final DataInputStream in;

  CounterConnection() throws IOException {
    channel = SocketChannel.open(StandardProtocolFamily.UNIX);
    in = new DataInputStream(new BufferedInputStream(Channels.newInputStream(channel)));
  }

  /**
   * Connects to the counter's socket, with a timeout. Connecting blocks if the counter's process is
   * stopped and its backlog of connections is full.
   */
  void connect(Path socket) throws IOException {
    ChannelTimeout.within(
        TIMEOUT_SECONDS, channel, () -> UnixSockets.withAddress(socket, channel::connect));
  }

  /** Sends a HELLO request with the counter's token and a fresh nonce, and returns the answer. */
  CounterAnswer sendHello(byte[] token) throws IOException {
    return send(
        CounterRequest.hello(KeyFolder.random(CounterRequest.FIELD_BYTES).toByteArray(), token));
  }

  CounterAnswer send(CounterRequest request) throws IOException {
    try {
      return ChannelTimeout.within(TIMEOUT_SECONDS, channel, () -> exchange(request));
    } catch (EOFException e) {
      throw new IOException("it closed the connection");
    }
  }

  /**
   * Returns whether this process runs neither as root nor as the user of the counter's process, and
   * so cannot tamper with that process. Returns false if the users cannot be determined.
   */
  boolean isIsolatedByUser() {
    Path self = Path.of("/proc/self");
    try {
      return !Files.getAttribute(self, "unix:uid").equals(0)
          && !channel
              .getOption(ExtendedSocketOptions.SO_PEERCRED)
              .user()
              .equals(Files.getOwner(self));
    } catch (IOException | UnsupportedOperationException unknown) {
      return false;
    }
  }

  @Override
  public void close() throws IOException {
    channel.close();
  }

  private CounterAnswer exchange(CounterRequest request) throws IOException {
    Channels.newOutputStream(channel).write(request.encode());
    byte[] echo = CounterRequest.readField(in);
    // An answer begins with its request's subject. After a HELLO, whose subject is a fresh nonce,
    // skip one byte at a time past any stale answers that a Xen vchan still holds.
    for (int skipped = 0; !Arrays.equals(echo, request.subject()); skipped++) {
      if (request.kind() != CounterRequest.Kind.HELLO || skipped == MAX_STALE_BYTES) {
        throw new IOException("it does not answer as a counter does");
      }
      System.arraycopy(echo, 1, echo, 0, echo.length - 1);
      echo[echo.length - 1] = in.readByte();
    }
    return CounterAnswer.read(in);
  }
}
