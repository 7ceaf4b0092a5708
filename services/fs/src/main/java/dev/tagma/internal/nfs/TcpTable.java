package dev.tagma.internal.nfs;

import dev.tagma.internal.gateway.SocketRow;
import dev.tagma.internal.gateway.SocketRow.Ends;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;

/** Linux's list of this host's TCP sockets, at one moment. On another system it is empty. */
final class TcpTable {

  /**
   * One end of a connection.
   *
   * @param isEstablished whether neither end has closed
   * @param unacknowledgedBytes what was written to it, and is not known to be at the other end
   * @param unreadBytes what has come, and its process has not read
   */
  record Socket(boolean isEstablished, long unacknowledgedBytes, long unreadBytes) {}

  private final Map<Ends, Socket> sockets = new HashMap<>();

  private TcpTable() {}

  /** Reads the sockets that have a port at either end. */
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
        // A socket that is not listed proves nothing, which is safe.
      }
    }
    return table;
  }

  Optional<Socket> find(InetSocketAddress own, InetSocketAddress peer) {
    return Optional.ofNullable(sockets.get(new Ends(own, peer)));
  }
}
