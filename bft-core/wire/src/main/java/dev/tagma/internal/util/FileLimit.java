package dev.tagma.internal.util;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashSet;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * Divides the file descriptors that a process may have between its files and the connections that
 * it accepts, so that no number of connections leaves the log or the state without one.
 * Thread-safe.
 *
 * <p>Files keep {@code max(limit / 2, 160 + all that is reserved)}, and the process's ports share
 * the rest equally. So one replica with a limit of 1,024 accepts 512 connections.
 */
public final class FileLimit {
  /** For what nobody reserves: about 100 jars, event loops, and a client's own connections. */
  private static final int BASE_FILES = 160;

  /** RocksDB takes no lower limit. */
  private static final int MIN_STORE_FILES = 20;

  private static final int MAX_STORE_FILES = 8192;

  /** The limit that is assumed without Linux's {@code /proc}. A JVM on macOS gets this many. */
  private static final int ASSUMED_LIMIT = 10_240;

  private static final int LOWEST_ADVISED_LIMIT = 1024;

  public static final FileLimit PROCESS = new FileLimit(readLimit());

  private final int limit;
  private final Set<Claim> claims = new HashSet<>();
  private int reserved;
  private int ports;

  public FileLimit(int limit) {
    this.limit = limit;
  }

  /** Descriptors that are set aside until this is closed. */
  public final class Claim implements AutoCloseable {
    private final int files;
    private final int minConnections;

    private Claim(int files, int minConnections) {
      this.files = files;
      this.minConnections = minConnections;
    }

    @Override
    public void close() {
      synchronized (FileLimit.this) {
        if (claims.remove(this)) {
          count();
        }
      }
    }
  }

  public int limit() {
    return limit;
  }

  /**
   * Sets descriptors aside, which no port may then use.
   *
   * @throws Halt if the limit is too low
   */
  public Claim reserve(int files) {
    return add(new Claim(files, 0));
  }

  /**
   * Counts one more port among those that share the descriptors for connections.
   *
   * @param minConnections how many connections the port needs in order to work, at least 1
   * @throws Halt if the limit is too low
   */
  public Claim addPort(int minConnections) {
    return add(new Claim(0, minConnections));
  }

  /** Returns how many connections each port may have now. It falls when another port opens. */
  public synchronized int connectionsPerPort() {
    return (limit - Math.max(limit / 2, BASE_FILES + reserved)) / Math.max(1, ports);
  }

  /**
   * Returns how many files a RocksDB that opens now may keep open: a sixteenth of the limit, and
   * less for each server that already listens in this process.
   */
  public synchronized int storeFiles() {
    return Math.max(MIN_STORE_FILES, Math.min(limit / 16 / (ports + 1), MAX_STORE_FILES));
  }

  private synchronized Claim add(Claim claim) {
    claims.add(claim);
    count();
    int minConnections =
        claims.stream().mapToInt(each -> each.minConnections).max().orElseThrow();
    if (connectionsPerPort() < minConnections || limit < BASE_FILES + reserved) {
      int needed = BASE_FILES + reserved + ports * minConnections;
      claim.close();
      throw new Halt(
          "this process may open only %s files, which is too few for its data and its connections. Raise the limit to %s or more, with 'ulimit -n' or systemd's LimitNOFILE"
              .formatted(limit, Math.max(LOWEST_ADVISED_LIMIT, 2 * needed)));
    }
    return claim;
  }

  private void count() {
    reserved = claims.stream().mapToInt(claim -> claim.files).sum();
    ports = (int) claims.stream().filter(claim -> claim.minConnections > 0).count();
  }

  /** Reads the soft limit, which the JVM has raised to the hard one at its start. */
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
