package dev.tagma.internal.process;

import dev.tagma.internal.error.FatalException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashSet;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * The division of a process's file descriptors between its files and the connections that it
 * accepts. No number of accepted connections can leave the log or the state without a descriptor.
 * Thread-safe.
 *
 * <p>Files keep {@code max(limit / 2, 160 + reserved)} descriptors, where 160 are always set aside
 * for the JVM's own needs, and {@code reserved} is the total that callers hold through
 * {@link #reserve}. The process's ports share the rest equally. For example, a single replica with
 * a limit of 1,024 accepts 512 connections.
 */
public final class FileLimit {
  /**
   * The descriptors that are always set aside for files, without any call to {@link #reserve}. They
   * cover about 100 jars, the event loops, and the connections that the process dials as a client.
   */
  private static final int BASE_FILES = 160;

  /** The lowest limit on open files that RocksDB accepts. */
  private static final int MIN_STORE_FILES = 20;

  private static final int MAX_STORE_FILES = 8192;

  /**
   * The limit that is assumed where Linux's {@code /proc} is missing. It is what a JVM gets on
   * macOS.
   */
  private static final int ASSUMED_LIMIT = 10_240;

  private static final int LOWEST_ADVISED_LIMIT = 1024;

  public static final FileLimit PROCESS = new FileLimit(readLimit());

  private final int limit;
  private final Set<Reservation> reservations = new HashSet<>();
  private int reserved;
  private int ports;

  public FileLimit(int limit) {
    this.limit = limit;
  }

  /** Descriptors that are set aside for files or for a port, until this reservation is closed. */
  public final class Reservation implements AutoCloseable {
    private final int files;
    private final int minConnections;

    private Reservation(int files, int minConnections) {
      this.files = files;
      this.minConnections = minConnections;
    }

    @Override
    public void close() {
      synchronized (FileLimit.this) {
        if (reservations.remove(this)) {
          recount();
        }
      }
    }
  }

  public int limit() {
    return limit;
  }

  /**
   * Sets descriptors aside for files, so that no port may use them.
   *
   * @throws FatalException if the process's limit is too low for that
   */
  public Reservation reserve(int files) {
    return add(new Reservation(files, 0));
  }

  /**
   * Adds a port to those that share the descriptors for connections.
   *
   * @param minConnections how many connections the port needs in order to work, at least 1
   * @throws FatalException if the process's limit is too low for that
   */
  public Reservation addPort(int minConnections) {
    return add(new Reservation(0, minConnections));
  }

  /**
   * Returns how many connections each port may have now. The number falls when another port opens,
   * and may fall when descriptors are reserved.
   */
  public synchronized int connectionsPerPort() {
    return (limit - Math.max(limit / 2, BASE_FILES + reserved)) / Math.max(1, ports);
  }

  /**
   * Returns how many files a RocksDB that opens now may keep open: {@code limit / 16 / (open ports
   * + 1)}, but from 20 to 8,192. With a limit of 1,024, the first server in a process gets 64 and
   * the second 32. This sets no descriptors aside; only {@link #reserve} does.
   */
  public synchronized int storeFiles() {
    return Math.max(MIN_STORE_FILES, Math.min(limit / 16 / (ports + 1), MAX_STORE_FILES));
  }

  private synchronized Reservation add(Reservation reservation) {
    reservations.add(reservation);
    recount();
    int minConnections =
        reservations.stream().mapToInt(each -> each.minConnections).max().orElseThrow();
    if (connectionsPerPort() < minConnections || limit < BASE_FILES + reserved) {
      int needed = BASE_FILES + reserved + ports * minConnections;
      reservation.close();
      throw new FatalException(
          "this process may open only %s files, which is too few for its data and its connections. Raise the limit to %s or more, with 'ulimit -n' or systemd's LimitNOFILE"
              .formatted(limit, Math.max(LOWEST_ADVISED_LIMIT, 2 * needed)));
    }
    return reservation;
  }

  private void recount() {
    reserved = reservations.stream().mapToInt(reservation -> reservation.files).sum();
    ports = (int) reservations.stream()
        .filter(reservation -> reservation.minConnections > 0)
        .count();
  }

  /**
   * Reads the process's soft limit on open files, which the JVM raised to the hard limit when it
   * started.
   */
  private static int readLimit() {
    try {
      Matcher line = Pattern.compile("Max open files +([0-9]{1,18}) ")
          .matcher(Files.readString(Path.of("/proc/self/limits")));
      return line.find()
          ? (int) Math.min(Long.parseLong(line.group(1)), Integer.MAX_VALUE)
          : ASSUMED_LIMIT;
    } catch (IOException notLinux) {
      return ASSUMED_LIMIT;
    }
  }
}
