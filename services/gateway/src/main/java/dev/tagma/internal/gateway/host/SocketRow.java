package dev.tagma.internal.gateway.host;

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
 * One row of Linux's tables of TCP sockets, {@code /proc/net/tcp} and {@code tcp6}.
 *
 * @param unacknowledgedBytes how many bytes were written to the socket, and have not been
 *     acknowledged by the other end
 * @param unreadBytes how many bytes have arrived, and have not been read by the socket's process
 * @param isOpen whether a process has the socket open. A closed socket shows user 0, whoever
 *     created it
 */
public record SocketRow(
    Ends ends, int state, long unacknowledgedBytes, long unreadBytes, long user, boolean isOpen) {
  /**
   * The folder with the socket tables of this process's network namespace. Unlike
   * {@code /proc/net}, it also exists under systemd's {@code ProcSubset=pid}.
   */
  public static final Path OF_THIS_PROCESS = Path.of("/proc/self/net");

  public static final int ESTABLISHED = 1;
  public static final int FIN_WAIT1 = 4;
  public static final int FIN_WAIT2 = 5;
  public static final int TIME_WAIT = 6;

  // The indexes of the columns in a row.
  private static final int OWN_END = 1;
  private static final int OTHER_END = 2;
  private static final int STATE = 3;
  private static final int QUEUES = 4;
  private static final int UID = 7;
  private static final int INODE = 9;

  /** The local address ({@code own}) and the remote address ({@code other}) of a socket. */
  public record Ends(InetSocketAddress own, InetSocketAddress other) {}

  /**
   * Returns the socket tables in a folder: {@code tcp}, and {@code tcp6} if it exists. An IPv4
   * connection can be in either table, because an IPv6 socket can have an IPv4-mapped address.
   */
  public static List<Path> files(Path folder) {
    return Files.exists(folder.resolve("tcp6"))
        ? List.of(folder.resolve("tcp"), folder.resolve("tcp6"))
        : List.of(folder.resolve("tcp"));
  }

  /**
   * Passes the rows of a socket table to {@code wantsMore}, until that returns false or the table
   * ends.
   */
  public static void read(Path file, Predicate<SocketRow> wantsMore) throws IOException {
    try (BufferedReader lines = Files.newBufferedReader(file, US_ASCII)) {
      lines.readLine(); // Skip the column headings.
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

  /**
   * Parses ADDRESS:PORT in hexadecimal. The address consists of 32-bit words, each in the host's
   * byte order.
   */
  private static InetSocketAddress address(String text) throws IOException {
    int colon = text.indexOf(':');
    ByteBuffer bytes = ByteBuffer.allocate(colon / 2).order(ByteOrder.nativeOrder());
    for (int at = 0; at < colon; at += 8) {
      bytes.putInt(HexFormat.fromHexDigits(text, at, at + 8));
    }
    // getByAddress turns an IPv4-mapped address into the plain IPv4 address, as Java does for its
    // own sockets.
    return new InetSocketAddress(
        InetAddress.getByAddress(bytes.array()),
        HexFormat.fromHexDigits(text, colon + 1, text.length()));
  }
}
