package dev.tagma.internal.usig.daemon;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.net.ConnectException;
import java.net.UnixDomainSocketAddress;
import java.nio.channels.SocketChannel;
import java.nio.file.Files;
import java.nio.file.Path;

/** Unix sockets in folders of any depth. */
public final class Sockets {
  /** Below what any system allows for a socket's path. */
  private static final int MAX_PATH_BYTES = 100;

  /** What is done with an address. */
  public interface Use<T> {
    T on(UnixDomainSocketAddress address) throws IOException;
  }

  private Sockets() {}

  public static SocketChannel connect(Path socket) throws IOException {
    return withAddress(socket, SocketChannel::open);
  }

  static boolean isServed(Path socket) throws IOException {
    try (SocketChannel probe = connect(socket)) {
      return probe.isConnected();
    } catch (ConnectException stale) {
      return false;
    }
  }

  /** Reaches a socket whose path is too long through a link to its folder. */
  public static <T> T withAddress(Path socket, Use<T> use) throws IOException {
    if (socket.toString().getBytes(UTF_8).length <= MAX_PATH_BYTES) {
      return use.on(UnixDomainSocketAddress.of(socket));
    }
    Path scratch = Files.createTempDirectory(Path.of("/tmp"), "usig");
    Path link = scratch.resolve("to");
    try {
      Files.createSymbolicLink(link, socket.toAbsolutePath().getParent());
      return use.on(UnixDomainSocketAddress.of(link.resolve(socket.getFileName())));
    } finally {
      Files.deleteIfExists(link);
      Files.delete(scratch);
    }
  }
}
