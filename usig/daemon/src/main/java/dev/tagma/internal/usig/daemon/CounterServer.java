package dev.tagma.internal.usig.daemon;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static java.nio.file.LinkOption.NOFOLLOW_LINKS;
import static java.nio.file.StandardOpenOption.CREATE;
import static java.nio.file.StandardOpenOption.WRITE;

import java.io.BufferedInputStream;
import java.io.DataInputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.net.SocketException;
import java.net.StandardProtocolFamily;
import java.nio.channels.Channels;
import java.nio.channels.FileChannel;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.BasicFileAttributes;
import java.nio.file.attribute.PosixFilePermissions;
import java.security.MessageDigest;
import java.util.ArrayDeque;
import java.util.Deque;

/**
 * Serves a counter on a Unix socket, to the one replica that has its token. Anyone else could not
 * make it lie, but could spend a value and so leave a gap in that replica's stream.
 */
public final class CounterServer {
  public static final String SOCKET = "socket";

  /** How many connections may have shown the token, and how many not yet. The oldest makes room. */
  private static final int CONNECTIONS = 16;

  private final Counter counter;
  private final byte[] token;
  private final Deque<SocketChannel> strangers = new ArrayDeque<>();
  private final Deque<SocketChannel> admitted = new ArrayDeque<>();

  private CounterServer(Counter counter, byte[] token) {
    this.counter = counter;
    this.token = token;
  }

  /** Serves the counter of a folder until the process ends. */
  public static void run(Path folder, Path socket, Certifier certifier) throws IOException {
    byte[] token = Token.read(folder.resolve(Token.FILE));
    Counter counter = new Counter(
        new CounterFile(folder.resolve(CounterFile.NAME)), certifier, Placement.of(folder));
    Runtime.getRuntime().addShutdownHook(new Thread(counter::stop));
    // The lock file tells 'tagma up' and 'down' of this process. The counter has a lock of its own.
    try (FileChannel lock = FileChannel.open(folder.resolve("lock"), CREATE, WRITE);
        ServerSocketChannel listener = listen(socket)) {
      lock.lock();
      lock.truncate(0).write(US_ASCII.encode(ProcessHandle.current().pid() + "\nlistening\n"));
      System.err.println("The counter in " + folder + " listens on " + socket);
      CounterServer server = new CounterServer(counter, token);
      while (true) {
        server.accept(listener.accept());
      }
    }
  }

  private static ServerSocketChannel listen(Path socket) throws IOException {
    if (Files.exists(socket, NOFOLLOW_LINKS)) {
      if (!Files.readAttributes(socket, BasicFileAttributes.class, NOFOLLOW_LINKS)
              .isOther()
          || Sockets.isServed(socket)) {
        throw new Refusal(socket + " is in use; choose another path for the socket");
      }
      Files.delete(socket);
    }
    ServerSocketChannel listener = ServerSocketChannel.open(StandardProtocolFamily.UNIX);
    try {
      Sockets.withAddress(socket, listener::bind);
    } catch (SocketException e) {
      throw new Refusal("cannot listen at " + socket + ": " + e.getMessage());
    }
    // The replica is another user. The token admits it, and the socket's folder keeps others away.
    Files.setPosixFilePermissions(socket, PosixFilePermissions.fromString("rw-rw-rw-"));
    return listener;
  }

  private synchronized void accept(SocketChannel connection) throws IOException {
    add(strangers, connection);
    Thread thread = new Thread(() -> serve(connection), "usig-connection");
    thread.setDaemon(true);
    thread.setUncaughtExceptionHandler((unused, failure) -> {
      failure.printStackTrace(System.err);
      Runtime.getRuntime().halt(1);
    });
    thread.start();
  }

  private void serve(SocketChannel connection) {
    DataInputStream in =
        new DataInputStream(new BufferedInputStream(Channels.newInputStream(connection)));
    OutputStream out = Channels.newOutputStream(connection);
    try (connection) {
      while (true) {
        Request request = Request.read(in);
        if (!admits(connection, request)) {
          out.write(rejection(request).encode(request.subject()));
          return;
        }
        out.write(counter.answer(request).encode(request.subject()));
      }
    } catch (IOException ended) {
      // The replica has gone, and asks again for whatever it did not get.
    }
  }

  /** Behind a vchan, a replica does not notice that this process is new, and must be told. */
  private static Answer rejection(Request request) {
    return request.kind() == Request.Kind.HELLO
        ? Answer.failure(
            Answer.Status.REFUSED, "the token is not its own; is the socket another replica's?")
        : Answer.failure(Answer.Status.LATER, "it wants the token first");
  }

  /** A greeting may come at any time: behind a vchan, a new replica can inherit a connection. */
  private synchronized boolean admits(SocketChannel connection, Request request)
      throws IOException {
    if (request.kind() != Request.Kind.HELLO) {
      return admitted.contains(connection);
    }
    if (!MessageDigest.isEqual(request.proof(), token)) {
      return false;
    }
    if (strangers.remove(connection)) {
      add(admitted, connection);
    }
    return true;
  }

  private static void add(Deque<SocketChannel> connections, SocketChannel added)
      throws IOException {
    connections.removeIf(connection -> !connection.isOpen());
    if (connections.size() == CONNECTIONS) {
      connections.remove().close();
    }
    connections.add(added);
  }
}
