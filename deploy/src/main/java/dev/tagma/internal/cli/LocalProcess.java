package dev.tagma.internal.cli;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import dev.tagma.internal.blocks.host.ServerFolder;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.server.ReplicaFolder;
import dev.tagma.internal.util.DataLock;
import dev.tagma.internal.util.Halt;
import dev.tagma.internal.yaml.ConfigException;
import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.lang.ProcessBuilder.Redirect;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * The process of a replica, a counter or another server on this machine, whether this command
 * started it or an earlier one did.
 */
final class LocalProcess {
  private static final String REPLICA = "replica";
  private static final String COUNTER = "usig";

  private static final int SHOWN_LOG_BYTES = 4096;

  /** Runs a program in a session of its own, out of reach of the terminal's signals. */
  private static final Path SETSID = Path.of("/usr/bin/setsid");

  private final List<String> words;

  /** The last word of the command that runs it, which also names its pid file and its log. */
  private final String kind;

  private final Path folder;

  /** The folder that it locks. */
  private final Path data;

  private @Nullable Process started;
  private long logStart;

  private LocalProcess(String command, Path folder, Path data) {
    words = List.of(command.split(" ", -1));
    kind = words.get(words.size() - 1);
    this.folder = folder;
    this.data = data;
  }

  static LocalProcess replica(Path folder) {
    return new LocalProcess(REPLICA, folder, ReplicaFolder.data(folder));
  }

  static LocalProcess counter(Path folder) {
    return new LocalProcess(COUNTER, folder, folder);
  }

  static LocalProcess blockServer(Path folder) {
    return new LocalProcess("blocks server", folder, ServerFolder.data(folder));
  }

  static LocalProcess provider(Path folder) {
    return new LocalProcess("archive provider", folder, folder);
  }

  /** Writes the id of this JVM, once it is the one that runs there. */
  void recordPid() throws IOException {
    recordPid(ProcessHandle.current().pid());
  }

  private void recordPid(long pid) throws IOException {
    Files.writeString(pidFile(), pid + "\n");
  }

  private Path pidFile() {
    return folder.resolve(kind + ".pid");
  }

  private Path logFile() {
    return folder.resolve(kind + ".log");
  }

  /** Returns whether the process that was started here has ended. */
  boolean hasEnded() {
    return started != null && !started.isAlive();
  }

  /** Ends the process that was started here, and its swtpm, at once. */
  void kill() {
    if (started != null) {
      List<ProcessHandle> children = started.children().toList();
      started.destroyForcibly().onExit().join();
      children.forEach(ProcessHandle::destroyForcibly);
    }
  }

  @Override
  public String toString() {
    return folder.toString();
  }

  String name() {
    return String.valueOf(folder.getFileName());
  }

  String describeStart() throws IOException {
    return folder
        + (wasStartedHere() ? " started" : " was already running")
        + handle().map(handle -> " as process " + handle.pid()).orElse("");
  }

  boolean wasStartedHere() {
    return started != null;
  }

  boolean isRunning() throws IOException {
    return (started != null && started.isAlive()) || DataLock.isHeld(data);
  }

  /**
   * Starts the process.
   *
   * @param tethered whether it is to end when this process does
   */
  void start(boolean tethered) throws IOException {
    List<String> command = new ArrayList<>();
    if (!tethered && Files.isExecutable(SETSID)) {
      command.add(SETSID.toString());
    }
    command.add(Path.of(
            requireNonNull(System.getProperty("tagma.home"), "run this through bin/tagma"),
            "bin",
            "tagma")
        .toString());
    command.addAll(words);
    command.add(folder.toAbsolutePath().toString());
    if (tethered) {
      command.add(Tether.OPTION);
    }
    if (!Files.exists(logFile())) {
      // The messages of a service's exceptions are logged, and may hold users' data.
      Files.createFile(logFile(), KeyFolder.SECRET_FILE);
    }
    File log = logFile().toFile();
    logStart = log.length();
    started = new ProcessBuilder(command)
        .redirectInput(tethered ? Redirect.PIPE : Redirect.from(new File("/dev/null")))
        .redirectOutput(Redirect.appendTo(log))
        .redirectErrorStream(true)
        .start();
    if (kind.equals(COUNTER)) {
      recordPid(started.pid());
    }
  }

  boolean listens() throws IOException {
    return holder().filter(DataLock.Holder::listens).isPresent();
  }

  /**
   * Returns the process, if it is a counter or one of the {@code replica} command. The open lock
   * file shows that the id is that process's here, and the pid file that it is no application that
   * embeds a replica.
   */
  Optional<ProcessHandle> handle() throws IOException {
    if (started != null) {
      return Optional.of(started.toHandle());
    }
    String recorded = Files.exists(pidFile()) ? Files.readString(pidFile()).strip() : "";
    Optional<Long> id = holder()
        .map(DataLock.Holder::pid)
        .filter(pid -> kind.equals(COUNTER) || pid.toString().equals(recorded));
    return id.isPresent() && DataLock.isOpenIn(id.get(), data)
        ? ProcessHandle.of(id.get())
        : Optional.empty();
  }

  private Optional<DataLock.Holder> holder() throws IOException {
    Process child = started;
    if (child != null) {
      // Trying the lock could get in the child's way, and its id is proof enough.
      return DataLock.holder(data).filter(holder -> holder.pid() == child.pid());
    }
    return DataLock.isHeld(data) ? DataLock.holder(data) : Optional.empty();
  }

  void forgetPid() throws IOException {
    Files.deleteIfExists(pidFile());
  }

  /** Throws, with its last words, if the process that was started here has ended. */
  void checkAlive() throws IOException {
    // A replica that has retired ends with 0.
    if (started == null
        || started.isAlive()
        || (kind.equals(REPLICA) && started.exitValue() == 0)) {
      return;
    }
    Path path = logFile();
    try (InputStream log = Files.newInputStream(path)) {
      log.skipNBytes(Math.max(logStart, Files.size(path) - SHOWN_LOG_BYTES));
      String message = folder + " ended with status " + started.exitValue() + ". " + path
          + " says:\n" + new String(log.readAllBytes(), UTF_8).strip();
      throw started.exitValue() == Main.WRONG_USE
          ? new ConfigException(message)
          : new Halt(message);
    }
  }
}
