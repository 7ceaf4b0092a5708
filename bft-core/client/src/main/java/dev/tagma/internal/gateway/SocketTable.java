package dev.tagma.internal.gateway;

import static java.nio.charset.StandardCharsets.US_ASCII;

import java.io.BufferedReader;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.StringTokenizer;

/** Linux's lists of the TCP sockets in this network namespace, which tell who owns each. */
final class SocketTable {
  /** Unlike {@code /proc/net}, this also exists under systemd's {@code ProcSubset=pid}. */
  static final Path OF_THIS_PROCESS = Path.of("/proc/self/net");

  /** ESTABLISHED, and FIN_WAIT1 and FIN_WAIT2 for a client that has only stopped sending. */
  private static final Set<String> CONNECTED = Set.of("01", "04", "05");

  private static final int OWN_END = 1;
  private static final int OTHER_END = 2;
  private static final int STATE = 3;
  private static final int UID = 7;
  private static final int INODE = 9;

  /** An IPv4 connection is in either, since an IPv6 socket can make one by a mapped address. */
  private final List<Path> files = new ArrayList<>();

  /** The two ends of a socket. */
  record Ends(InetSocketAddress own, InetSocketAddress other) {}

  SocketTable(Path folder) {
    files.add(folder.resolve("tcp"));
    if (Files.exists(folder.resolve("tcp6"))) {
      files.add(folder.resolve("tcp6"));
    }
  }

  /**
   * Finds the owners of many sockets in one pass.
   *
   * @return an entry for each socket that is listed, which is empty if no process has it open
   */
  Map<Ends, Optional<Long>> owners(Set<Ends> wanted) throws IOException {
    Map<Ends, Optional<Long>> found = new HashMap<>();
    for (int i = 0; i < files.size(); i++) {
      search(files.get(i), wanted, found);
      if (found.size() == wanted.size()) {
        // The next clients are likely to be in the same file.
        Collections.swap(files, 0, i);
        break;
      }
    }
    return found;
  }

  private static void search(Path file, Set<Ends> wanted, Map<Ends, Optional<Long>> found)
      throws IOException {
    try (BufferedReader lines = Files.newBufferedReader(file, US_ASCII)) {
      lines.readLine(); // The names of the columns.
      String line;
      while (found.size() < wanted.size() && (line = lines.readLine()) != null) {
        StringTokenizer words = new StringTokenizer(line);
        String[] row = new String[INODE + 1];
        for (int i = 0; i < row.length; i++) {
          row[i] = words.nextToken();
        }
        Ends ends = new Ends(address(row[OWN_END]), address(row[OTHER_END]));
        if (wanted.contains(ends)) {
          // A socket that was closed has no inode, and shows the user 0 whoever made it.
          boolean open = CONNECTED.contains(row[STATE]) && !row[INODE].equals("0");
          found.put(ends, open ? Optional.of(Long.parseLong(row[UID])) : Optional.empty());
        }
      }
    } catch (RuntimeException e) {
      throw new IOException(file + " has a line that is not in Linux's format");
    }
  }

  /** Reads ADDRESS:PORT in hex. The address is in words of 32 bits, in the host's byte order. */
  private static InetSocketAddress address(String text) throws IOException {
    int colon = text.indexOf(':');
    ByteBuffer bytes = ByteBuffer.allocate(colon / 2).order(ByteOrder.nativeOrder());
    for (int at = 0; at < colon; at += 8) {
      bytes.putInt(HexFormat.fromHexDigits(text, at, at + 8));
    }
    // This turns an IPv4-mapped address into the IPv4 one, as Java does for its own sockets.
    return new InetSocketAddress(
        InetAddress.getByAddress(bytes.array()),
        HexFormat.fromHexDigits(text, colon + 1, text.length()));
  }
}
