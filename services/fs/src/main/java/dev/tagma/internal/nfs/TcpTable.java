package dev.tagma.internal.nfs;

import static java.nio.charset.StandardCharsets.US_ASCII;

import java.io.BufferedReader;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.UnknownHostException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Linux's list of this host's TCP sockets, at one moment. On another system it is empty. */
final class TcpTable {
  private static final List<Path> FILES =
      List.of(Path.of("/proc/net/tcp"), Path.of("/proc/net/tcp6"));

  /** A slot, the socket's address and port, its peer's, its state, and its two queues. */
  private static final Pattern ROW =
      Pattern.compile(" *\\d+: (\\w+):(\\w+) (\\w+):(\\w+) (\\w+) (\\w+):(\\w+) ");

  private static final String ESTABLISHED = "01";
  private static final String TIME_WAIT = "06";

  /**
   * One end of a connection.
   *
   * @param isEstablished whether neither end has closed
   * @param unacknowledgedBytes what was written to it, and is not known to be at the other end
   * @param unreadBytes what has come, and its process has not read
   */
  record Socket(boolean isEstablished, long unacknowledgedBytes, long unreadBytes) {}

  private record Ends(InetSocketAddress own, InetSocketAddress peer) {}

  private final Map<Ends, Socket> sockets = new HashMap<>();

  private TcpTable() {}

  /** Reads the sockets that have a port at either end. */
  static TcpTable read(int port) {
    TcpTable table = new TcpTable();
    String portField = ":" + HexFormat.of().withUpperCase().toHexDigits((short) port) + " ";
    for (Path file : FILES) {
      try (BufferedReader rows = Files.newBufferedReader(file, US_ASCII)) {
        for (String row = rows.readLine(); row != null; row = rows.readLine()) {
          if (row.contains(portField)) {
            table.add(ROW.matcher(row));
          }
        }
      } catch (IOException absent) {
        // A socket that is not listed proves nothing, which is safe.
      }
    }
    return table;
  }

  Optional<Socket> find(InetSocketAddress own, InetSocketAddress peer) {
    return Optional.ofNullable(sockets.get(new Ends(own, peer)));
  }

  private void add(Matcher row) throws UnknownHostException {
    if (row.lookingAt() && !row.group(5).equals(TIME_WAIT)) {
      sockets.put(
          new Ends(address(row.group(1), row.group(2)), address(row.group(3), row.group(4))),
          new Socket(
              row.group(5).equals(ESTABLISHED),
              HexFormat.fromHexDigitsToLong(row.group(6)),
              HexFormat.fromHexDigitsToLong(row.group(7))));
    }
  }

  /** The kernel prints each four bytes of an address as a number in the host's byte order. */
  private static InetSocketAddress address(String host, String port) throws UnknownHostException {
    ByteBuffer bytes = ByteBuffer.allocate(host.length() / 2).order(ByteOrder.nativeOrder());
    for (int i = 0; i < host.length(); i += 8) {
      bytes.putInt(HexFormat.fromHexDigits(host, i, i + 8));
    }
    return new InetSocketAddress(
        InetAddress.getByAddress(bytes.array()), HexFormat.fromHexDigits(port));
  }
}
