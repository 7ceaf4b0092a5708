package dev.tagma.internal.system.counter;

import dev.tagma.internal.usig.TpmStruct;
import dev.tagma.internal.usig.daemon.CounterRequest;
import dev.tagma.internal.usig.daemon.UnixSockets;
import java.io.DataInputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.net.StandardProtocolFamily;
import java.net.UnixDomainSocketAddress;
import java.nio.channels.Channels;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.nio.file.Path;
import java.util.Arrays;

/**
 * A relay between the server of a Unix socket and its callers. It passes each request through a
 * hook, where a test can observe, delay, change or interrupt the exchange.
 */
public final class UnixSocketRelay implements AutoCloseable {
  /** The real server, as a hook sees it during one request. */
  public interface Upstream {
    /** Forwards the current request to the real server, and returns that server's answer. */
    byte[] forward() throws IOException;
  }

  /**
   * Handles each request, and returns the answer that the caller gets. If it throws, the relay
   * closes the connection.
   */
  public interface Hook {
    byte[] handle(byte[] request, Upstream server) throws IOException;
  }

  private interface IoTask {
    void run() throws IOException;
  }

  /** Reads one whole request or answer from a stream. */
  private interface Framing {
    byte[] read(DataInputStream in) throws IOException;
  }

  private final ServerSocketChannel listener =
      ServerSocketChannel.open(StandardProtocolFamily.UNIX);
  private final Path target;
  private final Framing requestFraming;
  private final Framing answerFraming;
  private volatile Hook hook = (request, server) -> server.forward();
  private volatile byte[] lastAnswer = new byte[0];
  private volatile boolean sendsStaleBytes;

  private UnixSocketRelay(Path socket, Path target, Framing requestFraming, Framing answerFraming)
      throws IOException {
    this.target = target;
    this.requestFraming = requestFraming;
    this.answerFraming = answerFraming;
    listener.bind(UnixDomainSocketAddress.of(socket));
    inBackground(() -> {
      while (true) {
        SocketChannel caller = listener.accept();
        inBackground(() -> serve(caller));
      }
    });
  }

  /**
   * Starts a relay that listens on {@code socket}, and forwards to the socket of a trusted
   * counter's process.
   */
  static UnixSocketRelay toCounter(Path socket, Path counter) throws IOException {
    return new UnixSocketRelay(socket, counter, in -> CounterRequest.read(in).encode(), in -> {
      byte[] head = readExactly(in, CounterRequest.FIELD_BYTES + 1 + Long.BYTES);
      return new TpmStruct()
          .raw(head)
          .sized16(readExactly(in, in.readUnsignedShort()))
          .toArray();
    });
  }

  /**
   * Starts a relay that listens on {@code socket}, and forwards to the socket of a TPM emulator.
   */
  static UnixSocketRelay toTpm(Path socket, Path tpm) throws IOException {
    Framing message = in -> {
      TpmStruct head = new TpmStruct().u16(in.readUnsignedShort());
      int size = in.readInt();
      return head.u32(size)
          .raw(readExactly(in, size - Short.BYTES - Integer.BYTES))
          .toArray();
    };
    return new UnixSocketRelay(socket, tpm, message, message);
  }

  public void setHook(Hook next) {
    hook = next;
  }

  /**
   * Makes each new connection begin with the last three quarters of the latest answer. A Xen vchan
   * can hold such stale bytes from an earlier connection.
   */
  void sendStaleBytesOnConnect() {
    sendsStaleBytes = true;
  }

  @Override
  public void close() throws IOException {
    listener.close();
  }

  private void serve(SocketChannel caller) throws IOException {
    try (caller;
        SocketChannel server = UnixSockets.connect(target)) {
      DataInputStream fromCaller = new DataInputStream(Channels.newInputStream(caller));
      DataInputStream fromServer = new DataInputStream(Channels.newInputStream(server));
      OutputStream toCaller = Channels.newOutputStream(caller);
      if (sendsStaleBytes) {
        byte[] stale = lastAnswer;
        toCaller.write(Arrays.copyOfRange(stale, stale.length / 4, stale.length));
      }
      while (true) {
        byte[] request = requestFraming.read(fromCaller);
        toCaller.write(hook.handle(request, () -> {
          Channels.newOutputStream(server).write(request);
          byte[] answer = answerFraming.read(fromServer);
          lastAnswer = answer;
          return answer;
        }));
      }
    }
  }

  private static byte[] readExactly(DataInputStream in, int count) throws IOException {
    byte[] bytes = new byte[count];
    in.readFully(bytes);
    return bytes;
  }

  private static void inBackground(IoTask task) {
    Thread thread = new Thread(() -> {
      try {
        task.run();
      } catch (IOException ended) {
        // Nothing needs reporting, because the caller and the server see their connections close.
      }
    });
    thread.setDaemon(true);
    thread.start();
  }
}
