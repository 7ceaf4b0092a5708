package dev.tagma.internal.gateway.host;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.text.Text;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.Optional;
import java.util.Set;
import java.util.regex.Pattern;

/** Looks up the ids of this host's users, as they appear in this process's user namespace. */
public final class LocalUsers {
  private static final long ROOT = 0;
  private static final long DEFAULT_OVERFLOW_ID = 65_534;
  private static final Pattern ID = Pattern.compile("[0-9]{1,10}");
  private static final Pattern MAPS_EVERY_ID = Pattern.compile("\\s*0\\s+0\\s+4294967295\\s*");

  private LocalUsers() {}

  /** Returns the ids of this process's user and of root. */
  public static Set<Long> ownAndRoot() {
    long own = runIdCommand("id", "-u")
        .orElseThrow(() -> new ConfigException("'id -u' does not tell which user this is"));
    return own == ROOT ? Set.of(ROOT) : Set.of(own, ROOT);
  }

  /** Returns the id of a user, given the user's name or number. */
  public static long idOf(String user) {
    return ID.matcher(user).matches()
        ? Long.parseLong(user)
        : runIdCommand("id", "-u", "--", user)
            .orElseThrow(
                () -> new ConfigException("this host has no user '" + Text.printable(user) + "'"));
  }

  /**
   * Returns the overflow id, which Linux shows for every user that this user namespace does not
   * map. That id does not identify any one user. The result is empty if the namespace maps all
   * users.
   */
  static Optional<Long> idOfUnmapped() throws IOException {
    try {
      if (MAPS_EVERY_ID.matcher(Files.readString(Path.of("/proc/self/uid_map"))).matches()) {
        return Optional.empty();
      }
    } catch (NoSuchFileException noUserNamespaces) {
      return Optional.empty();
    }
    try {
      // Files.readString would fail here. It first reads a single byte, and a sysctl file returns
      // nothing after its first read.
      return Optional.of(Long.parseLong(
          Files.readAllLines(Path.of("/proc/sys/kernel/overflowuid")).get(0)));
    } catch (NoSuchFileException hiddenByProcSubset) {
      return Optional.of(DEFAULT_OVERFLOW_ID);
    }
  }

  /**
   * Runs the {@code id} program, and returns the user id that it prints. Java has no API for this,
   * and the program also knows users from directories such as LDAP.
   */
  private static Optional<Long> runIdCommand(String... command) {
    try {
      Process id = new ProcessBuilder(command)
          .redirectError(ProcessBuilder.Redirect.DISCARD)
          .start();
      return Optional.of(new String(id.getInputStream().readAllBytes(), UTF_8).strip())
          .filter(ID.asMatchPredicate())
          .map(Long::parseLong);
    } catch (IOException e) {
      throw new ConfigException("cannot run 'id' to learn a user's number: " + Text.reason(e), e);
    }
  }
}
