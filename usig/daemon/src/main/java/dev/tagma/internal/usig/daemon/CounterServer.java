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
 * The server that offers a trusted counter on a Unix socket, only to the replica that has the
 * counter's token. Another caller could not make the counter bind two messages to one value, but
 * could use up a value and so leave a gap in the replica's stream.
 */
public final class CounterServer {
  public static final String SOCKET = "socket";

  /**
   * The limit on authenticated connections, and separately on unauthenticated ones. At the limit, a
   * new connection closes the oldest connection of its kind.
   */
  private static final int MAX_CONNECTIONS = 16;

  private final DurableCounter counter;
  private final byte[] token;
  /** The connections that have not yet shown the token, oldest first. */
  private final Deque<SocketChannel> unauthenticated = new ArrayDeque<>();

  private final Deque<SocketChannel> authenticated = new ArrayDeque<>();

  private CounterServer(DurableCounter counter, byte[] token) {
    this.counter = counter;
    this.token = token;
  }

  /** Serves the counter in a folder on the given socket, until the process ends. */
  public static void run(Path folder, Path socket, Certifier certifier) throws IOException {
    byte[] token = CounterToken.read(folder.resolve(CounterToken.FILE));
    DurableCounter counter = new DurableCounter(
        new CounterFile(folder.resolve(CounterFile.NAME)), certifier, PlacementFlags.of(folder));
    Runtime.getRuntime().addShutdownHook(new Thread(counter::stop));
    // The lock file only tells 'tagma up' and 'tagma down' about this process. A separate lock on
    // the counter's file keeps a second process from running the same counter.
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
          || UnixSockets.isServed(socket)) {
        throw new CounterRefusedException(
            socket + " is in use; choose another path for the socket");
      }
      Files.delete(socket);
    }
    ServerSocketChannel listener = ServerSocketChannel.open(StandardProtocolFamily.UNIX);
    try {
      UnixSockets.withAddress(socket, listener::bind);
    } catch (SocketException e) {
      throw new CounterRefusedException("cannot listen at " + socket + ": " + e.getMessage());
    }
    // The replica runs as another user, so the socket is open to all users. The token authenticates
    // the replica, and the permissions of the socket's folder keep other users away.
    Files.setPosixFilePermissions(socket, PosixFilePermissions.fromString("rw-rw-rw-"));
    return listener;
  }

  private synchronized void accept(SocketChannel connection) throws IOException {
    addEvictingOldest(unauthenticated, connection);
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
        CounterRequest request = CounterRequest.read(in);
        if (!authenticate(connection, request)) {
          out.write(rejection(request).encode(request.subject()));
          return;
        }
        out.write(counter.answer(request).encode(request.subject()));
      }
    } catch (IOException ended) {
      // The connection has ended. When the replica reconnects, it repeats any request whose answer
      // it did not get.
    }
  }

  /**
   * Returns the answer to an unauthenticated request. A wrong token is refused for good. Any other
   * request gets RETRY_LATER: behind a Xen vchan a replica does not notice that this process has
   * restarted, and that answer makes it reconnect and send its token.
   */
  private static CounterAnswer rejection(CounterRequest request) {
    return request.kind() == CounterRequest.Kind.HELLO
        ? CounterAnswer.failure(
            CounterAnswer.Status.REFUSED,
            "the token is not its own; is the socket another replica's?")
        : CounterAnswer.failure(CounterAnswer.Status.RETRY_LATER, "it wants the token first");
  }

  /**
   * Returns whether a request may be served: it is a HELLO with the right token, or its connection
   * has already sent one. A HELLO may come at any time, because behind a Xen vchan a restarted
   * replica can inherit an open connection.
   */
  private synchronized boolean authenticate(SocketChannel connection, CounterRequest request)
      throws IOException {
    if (request.kind() != CounterRequest.Kind.HELLO) {
      return authenticated.contains(connection);
    }
    if (!MessageDigest.isEqual(request.proofOrToken(), token)) {
      return false;
    }
    if (unauthenticated.remove(connection)) {
      addEvictingOldest(authenticated, connection);
    }
    return true;
  }

  private static void addEvictingOldest(Deque<SocketChannel> connections, SocketChannel added)
      throws IOException {
    connections.removeIf(connection -> !connection.isOpen());
    if (connections.size() == MAX_CONNECTIONS) {
      connections.remove().close();
    }
    connections.add(added);
  }
}
