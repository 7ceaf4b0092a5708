package dev.tagma.internal.nfs;

import dev.tagma.internal.gateway.host.SocketRow;
import dev.tagma.internal.gateway.host.SocketRow.Ends;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;

/**
 * One reading of the Linux kernel's list of this host's TCP sockets, from {@code /proc}. On other
 * operating systems it is empty.
 */
final class TcpTable {

  /**
   * One end of a TCP connection.
   *
   * @param isEstablished whether neither end has closed the connection
   * @param unacknowledgedBytes the bytes that were written to this socket, and that the other end
   *     has not acknowledged
   * @param unreadBytes the bytes that have arrived at this socket, and that its process has not
   *     read
   */
  record Socket(boolean isEstablished, long unacknowledgedBytes, long unreadBytes) {}

  private final Map<Ends, Socket> sockets = new HashMap<>();

  private TcpTable() {}

  /** Reads the sockets whose local or remote port is the given port. */
  static TcpTable read(int port) {
    TcpTable table = new TcpTable();
    for (Path file : SocketRow.files(SocketRow.OF_THIS_PROCESS)) {
      try {
        SocketRow.read(file, row -> {
          if (row.state() != SocketRow.TIME_WAIT
              && (row.ends().own().getPort() == port || row.ends().other().getPort() == port)) {
            table.sockets.put(
                row.ends(),
                new Socket(
                    row.state() == SocketRow.ESTABLISHED,
                    row.unacknowledgedBytes(),
                    row.unreadBytes()));
          }
          return true;
        });
      } catch (IOException absent) {
        // Leaving sockets out is safe, because a missing socket never counts as proof that a reply
        // was read.
      }
    }
    return table;
  }

  Optional<Socket> find(InetSocketAddress own, InetSocketAddress peer) {
    return Optional.ofNullable(sockets.get(new Ends(own, peer)));
  }
}
