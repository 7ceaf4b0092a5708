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
import java.util.HexFormat;
import java.util.List;
import java.util.StringTokenizer;
import java.util.function.Predicate;

/**
 * A line in one of Linux's lists of TCP sockets.
 *
 * @param unacknowledgedBytes what was written to it, and is not known to be at the other end
 * @param unreadBytes what has come, and its process has not read
 * @param isOpen whether a process has it open. One that was closed shows the user 0 whoever made it
 */
public record SocketRow(
    Ends ends, int state, long unacknowledgedBytes, long unreadBytes, long user, boolean isOpen) {
  /** Unlike {@code /proc/net}, this also exists under systemd's {@code ProcSubset=pid}. */
  public static final Path OF_THIS_PROCESS = Path.of("/proc/self/net");

  public static final int ESTABLISHED = 1;
  public static final int FIN_WAIT1 = 4;
  public static final int FIN_WAIT2 = 5;
  public static final int TIME_WAIT = 6;

  private static final int OWN_END = 1;
  private static final int OTHER_END = 2;
  private static final int STATE = 3;
  private static final int QUEUES = 4;
  private static final int UID = 7;
  private static final int INODE = 9;

  /** The two ends of a socket. */
  public record Ends(InetSocketAddress own, InetSocketAddress other) {}

  /** Returns the lists in a folder. An IPv4 connection can be in either, by a mapped address. */
  public static List<Path> files(Path folder) {
    return Files.exists(folder.resolve("tcp6"))
        ? List.of(folder.resolve("tcp"), folder.resolve("tcp6"))
        : List.of(folder.resolve("tcp"));
  }

  /** Shows the rows of a list, for as long as {@code wantsMore} returns true. */
  public static void read(Path file, Predicate<SocketRow> wantsMore) throws IOException {
    try (BufferedReader lines = Files.newBufferedReader(file, US_ASCII)) {
      lines.readLine(); // The names of the columns.
      String line = lines.readLine();
      while (line != null && wantsMore.test(parse(line))) {
        line = lines.readLine();
      }
    } catch (RuntimeException e) {
      throw new IOException(file + " has a line that is not in Linux's format");
    }
  }

  private static SocketRow parse(String line) throws IOException {
    StringTokenizer words = new StringTokenizer(line);
    String[] row = new String[INODE + 1];
    for (int i = 0; i < row.length; i++) {
      row[i] = words.nextToken();
    }
    return new SocketRow(
        new Ends(address(row[OWN_END]), address(row[OTHER_END])),
        HexFormat.fromHexDigits(row[STATE]),
        HexFormat.fromHexDigitsToLong(row[QUEUES], 0, 8),
        HexFormat.fromHexDigitsToLong(row[QUEUES], 9, 17),
        Long.parseLong(row[UID]),
        !row[INODE].equals("0"));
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
