package dev.tagma.internal.cli;

import dev.tagma.internal.usig.Struct;
import dev.tagma.internal.usig.daemon.Request;
import dev.tagma.internal.usig.daemon.Sockets;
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

/** Stands between a Unix socket's server and its callers, and shows each exchange to a test. */
final class Relay implements AutoCloseable {
  /** The server, for one request. */
  interface Server {
    byte[] answer() throws IOException;
  }

  /** Returns the answer to give for a request. To throw is to close the connection. */
  interface Tap {
    byte[] pass(byte[] request, Server server) throws IOException;
  }

  private interface Work {
    void run() throws IOException;
  }

  private interface Framing {
    byte[] read(DataInputStream in) throws IOException;
  }

  private final ServerSocketChannel listener =
      ServerSocketChannel.open(StandardProtocolFamily.UNIX);
  private final Path target;
  private final Framing requests;
  private final Framing answers;
  private volatile Tap tap = (request, server) -> server.answer();
  private volatile byte[] lastAnswer = new byte[0];
  private volatile boolean keepsTails;

  private Relay(Path socket, Path target, Framing requests, Framing answers) throws IOException {
    this.target = target;
    this.requests = requests;
    this.answers = answers;
    listener.bind(UnixDomainSocketAddress.of(socket));
    inBackground(() -> {
      while (true) {
        SocketChannel caller = listener.accept();
        inBackground(() -> serve(caller));
      }
    });
  }

  static Relay toCounter(Path socket, Path counter) throws IOException {
    return new Relay(socket, counter, in -> Request.read(in).encode(), in -> {
      byte[] head = exactly(in, Request.FIELD_BYTES + 1 + Long.BYTES);
      return new Struct().raw(head).sized16(exactly(in, in.readUnsignedShort())).toArray();
    });
  }

  static Relay toTpm(Path socket, Path tpm) throws IOException {
    Framing message = in -> {
      Struct head = new Struct().u16(in.readUnsignedShort());
      int size = in.readInt();
      return head.u32(size).raw(exactly(in, size - Short.BYTES - Integer.BYTES)).toArray();
    };
    return new Relay(socket, tpm, message, message);
  }

  void tap(Tap next) {
    tap = next;
  }

  /** Begins each connection with the end of an earlier one's answer, as a vchan can. */
  void keepTails() {
    keepsTails = true;
  }

  @Override
  public void close() throws IOException {
    listener.close();
  }

  private void serve(SocketChannel caller) throws IOException {
    try (caller;
        SocketChannel server = Sockets.connect(target)) {
      DataInputStream fromCaller = new DataInputStream(Channels.newInputStream(caller));
      DataInputStream fromServer = new DataInputStream(Channels.newInputStream(server));
      OutputStream toCaller = Channels.newOutputStream(caller);
      if (keepsTails) {
        byte[] stale = lastAnswer;
        toCaller.write(Arrays.copyOfRange(stale, stale.length / 4, stale.length));
      }
      while (true) {
        byte[] request = requests.read(fromCaller);
        toCaller.write(tap.pass(request, () -> {
          Channels.newOutputStream(server).write(request);
          byte[] answer = answers.read(fromServer);
          lastAnswer = answer;
          return answer;
        }));
      }
    }
  }

  private static byte[] exactly(DataInputStream in, int count) throws IOException {
    byte[] bytes = new byte[count];
    in.readFully(bytes);
    return bytes;
  }

  private static void inBackground(Work work) {
    Thread thread = new Thread(() -> {
      try {
        work.run();
      } catch (IOException ended) {
        // Each side sees its connection close.
      }
    });
    thread.setDaemon(true);
    thread.start();
  }
}
