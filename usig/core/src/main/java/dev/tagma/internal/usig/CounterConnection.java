package dev.tagma.internal.usig;

import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.usig.daemon.Answer;
import dev.tagma.internal.usig.daemon.Request;
import dev.tagma.internal.usig.daemon.Sockets;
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

/** One connection to a counter's process. Only {@link #close} is thread-safe. */
final class CounterConnection implements Closeable {
  /** A vchan can stall without closing. Every request may be repeated, so giving up is safe. */
  private static final int ANSWER_SECONDS = 20;

  /** More than a vchan can hold of an earlier connection's answers. */
  private static final int STALE_BYTES = 16 << 10;

  private final SocketChannel channel;
  private final DataInputStream in;

  CounterConnection() throws IOException {
    channel = SocketChannel.open(StandardProtocolFamily.UNIX);
    in = new DataInputStream(new BufferedInputStream(Channels.newInputStream(channel)));
  }

  /** This blocks too, once a counter that is stopped has a full backlog. */
  void connect(Path socket) throws IOException {
    Watchdog.within(ANSWER_SECONDS, channel, () -> Sockets.withAddress(socket, channel::connect));
  }

  Answer greet(byte[] token) throws IOException {
    return ask(Request.hello(KeyFolder.random(Request.FIELD_BYTES).toByteArray(), token));
  }

  Answer ask(Request request) throws IOException {
    try {
      return Watchdog.within(ANSWER_SECONDS, channel, () -> exchange(request));
    } catch (EOFException e) {
      throw new IOException("it closed the connection");
    }
  }

  /** Returns whether this process is neither root nor the other's user. */
  boolean isOtherUsers() {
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

  private Answer exchange(Request request) throws IOException {
    Channels.newOutputStream(channel).write(request.encode());
    byte[] echo = Request.field(in);
    for (int skipped = 0; !Arrays.equals(echo, request.subject()); skipped++) {
      if (request.kind() != Request.Kind.HELLO || skipped == STALE_BYTES) {
        throw new IOException("it does not answer as a counter does");
      }
      System.arraycopy(echo, 1, echo, 0, echo.length - 1);
      echo[echo.length - 1] = in.readByte();
    }
    return Answer.read(in);
  }
}
