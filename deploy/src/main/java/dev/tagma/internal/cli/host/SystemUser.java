package dev.tagma.internal.cli.host;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.nio.file.LinkOption.NOFOLLOW_LINKS;
import static java.util.Objects.requireNonNull;

import dev.tagma.internal.cli.launcher.LocalProcess;
import dev.tagma.internal.cli.output.ExitStatus;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.error.FatalException;
import dev.tagma.internal.folder.Folders;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Set;

/**
 * A user of this host, on whose behalf a command works in that user's folders. Only root can act
 * for another user.
 *
 * @param name the user's name, or its number if it has no name
 */
record SystemUser(String name) {
  static final SystemUser CURRENT = new SystemUser(System.getProperty("user.name"));

  /** The user of the replicas' systemd units. */
  static final SystemUser REPLICAS = new SystemUser("tagma");

  /** The user of the counters' systemd units. */
  static final SystemUser COUNTERS = new SystemUser("tagma-usig");

  private static final SystemUser ROOT = new SystemUser("root");

  /** The group of a user that has no name, and so no group of its own. */
  private static final String NO_GROUP = "65534";

  /** How many links one path may lead through, as in Linux. */
  private static final int MAX_LINKS = 40;

  /** How long another user's process may take. Enrolling in a slow TPM takes minutes. */
  private static final int MAX_SECONDS = 1_800;

  private static final Set<String> INHERITED_VARIABLES = Set.of("PATH", "LC_CTYPE", "TAGMA_OPTS");

  static boolean isRoot() {
    return CURRENT.equals(ROOT);
  }

  /**
   * Returns the user as whom to work at a path, which need not exist. For root, that is the first
   * other user who owns a folder or a link on the way there, since that user decides where the rest
   * of the path leads. For anyone else, it is the current user.
   */
  static SystemUser inControlOf(Path path) throws IOException {
    return isRoot() ? firstOwnerButRoot(path.toAbsolutePath(), MAX_LINKS) : CURRENT;
  }

  private static SystemUser firstOwnerButRoot(Path path, int linksLeft) throws IOException {
    ConfigException.require(linksLeft >= 0, path + " leads through too many links");
    Path reached = requireNonNull(path.getRoot());
    for (int i = 0; i < path.getNameCount(); i++) {
      reached = reached.resolve(path.getName(i));
      if (!Files.exists(reached, NOFOLLOW_LINKS)) {
        break;
      }
      SystemUser owner = new SystemUser(Files.getOwner(reached, NOFOLLOW_LINKS).getName());
      if (!owner.equals(ROOT)) {
        return owner;
      }
      if (Files.isSymbolicLink(reached)) {
        Path target = reached.resolveSibling(Files.readSymbolicLink(reached));
        return firstOwnerButRoot(
            i + 1 < path.getNameCount()
                ? target.resolve(path.subpath(i + 1, path.getNameCount()))
                : target,
            linksLeft - 1);
      }
    }
    return ROOT;
  }

  boolean exists() throws IOException {
    return group().isPresent();
  }

  /**
   * Makes a folder for this user alone, or gives it a folder that root has made. It leaves alone a
   * path that this user controls already.
   */
  void takeFolder(Path folder) throws IOException {
    SystemUser present = inControlOf(folder);
    if (present.equals(this)) {
      return;
    }
    ConfigException.require(
        present.equals(ROOT),
        folder + " is in the hands of the user " + present.name + ", and must belong to " + name);
    Path parent = requireNonNull(folder.getParent());
    if (!Files.exists(parent)) {
      Files.setPosixFilePermissions(Files.createDirectories(parent), SharedFiles.OPEN_FOLDER);
    }
    if (!Files.isDirectory(folder)) {
      Files.createDirectory(folder, KeyFolder.OWNER_ONLY);
    }
    Files.setAttribute(folder, "unix:gid", Integer.parseInt(group().orElse(NO_GROUP)));
    takeFile(folder);
    Folders.syncAncestors(folder);
  }

  /** Makes this user the owner of a file, whose path only root must be able to change. */
  void takeFile(Path file) throws IOException {
    Files.setOwner(
        file, file.getFileSystem().getUserPrincipalLookupService().lookupPrincipalByName(name));
  }

  /** Runs a step as this user, and returns its result. Its messages go to standard error. */
  <R> R run(Step<R> step) throws IOException, InterruptedException {
    if (equals(CURRENT)) {
      return step.run();
    }
    ProgramResult ended = runTagma(
        List.of(StepCommand.NAME, step.getClass().getSimpleName()), StepCodec.encode(step));
    if (ended.status() != 0 || ended.lines().isEmpty()) {
      String message = "as the user " + name + ": " + ended.text().replaceFirst("(?m)^tagma: ", "");
      throw ended.status() == ExitStatus.USAGE_ERROR
          ? new ConfigException(message)
          : new FatalException(message);
    }
    int last = ended.lines().size() - 1;
    new ProgramResult(0, ended.lines().subList(0, last))
        .text()
        .lines()
        .forEach(System.err::println);
    return StepCodec.decode(ended.lines().get(last).getBytes(UTF_8), step.resultType());
  }

  /**
   * Runs a {@code tagma} command as this user. Another user's process gets neither root's terminal
   * nor its environment, since any process of that user could take it over. It runs in {@code /}.
   */
  ProgramResult runTagma(List<String> arguments, byte[] input) throws IOException {
    ProcessBuilder program = new ProcessBuilder();
    List<String> command = new ArrayList<>();
    if (!equals(CURRENT)) {
      Optional<String> group = group();
      command.addAll(List.of("setsid", "timeout", "-s", "KILL", Integer.toString(MAX_SECONDS)));
      // An intruder in a systemd unit could attach to a process outside it, and so outlast the
      // unit's restart. Linux allows that only if both the user and the primary group are the same.
      boolean runsUnits = equals(REPLICAS) || equals(COUNTERS);
      command.addAll(List.of(
          "setpriv",
          "--no-new-privs",
          "--reuid",
          name,
          "--regid",
          runsUnits ? NO_GROUP : group.orElse(NO_GROUP)));
      command.add(group.isPresent() ? "--init-groups" : "--clear-groups");
      program.directory(new File("/")).environment().keySet().retainAll(INHERITED_VARIABLES);
    }
    program.environment().put("JAVA_HOME", System.getProperty("java.home"));
    command.add(LocalProcess.launcher().toString());
    command.addAll(arguments);
    return ProgramResult.of(program.command(command), input);
  }

  /** Returns the number of this user's primary group, or empty if the host knows no such user. */
  private Optional<String> group() throws IOException {
    return Optional.of(ProgramResult.of("id", "-g", "--", name))
        .filter(id -> id.status() == 0)
        .map(ProgramResult::text);
  }
}
