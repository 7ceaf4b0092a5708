package dev.tagma.internal.usig.daemon;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.net.ConnectException;
import java.net.UnixDomainSocketAddress;
import java.nio.channels.SocketChannel;
import java.nio.file.Files;
import java.nio.file.Path;

/**
 * Helpers for Unix sockets that work even if a socket's path is longer than the system allows in a
 * socket address.
 */
public final class UnixSockets {
  /**
   * The longest path that is used directly as a socket address. It is below the limit of every
   * system.
   */
  private static final int MAX_PATH_BYTES = 100;

  /** An action on a socket address, such as connecting or binding. */
  public interface AddressAction<T> {
    T apply(UnixDomainSocketAddress address) throws IOException;
  }

  private UnixSockets() {}

  public static SocketChannel connect(Path socket) throws IOException {
    return withAddress(socket, SocketChannel::open);
  }

  /** Returns whether a process is listening on a socket file. */
  public static boolean isServed(Path socket) throws IOException {
    try (SocketChannel probe = connect(socket)) {
      return probe.isConnected();
    } catch (ConnectException stale) {
      return false;
    }
  }

  /**
   * Runs an action with an address for a socket. If the socket's path is too long for an address,
   * the address goes through a temporary symbolic link to the socket's folder.
   */
  public static <T> T withAddress(Path socket, AddressAction<T> action) throws IOException {
    if (socket.toString().getBytes(UTF_8).length <= MAX_PATH_BYTES) {
      return action.apply(UnixDomainSocketAddress.of(socket));
    }
    Path scratch = Files.createTempDirectory(Path.of("/tmp"), "usig");
    Path link = scratch.resolve("to");
    try {
      Files.createSymbolicLink(link, socket.toAbsolutePath().getParent());
      return action.apply(UnixDomainSocketAddress.of(link.resolve(socket.getFileName())));
    } finally {
      Files.deleteIfExists(link);
      Files.delete(scratch);
    }
  }
}
