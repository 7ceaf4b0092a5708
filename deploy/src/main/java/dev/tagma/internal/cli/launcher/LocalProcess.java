package dev.tagma.internal.cli.launcher;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import dev.tagma.internal.blocks.host.BlockServerFolder;
import dev.tagma.internal.cli.output.ExitStatus;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.error.FatalException;
import dev.tagma.internal.process.DataLock;
import dev.tagma.internal.server.folder.ReplicaFolder;
import dev.tagma.internal.time.Clock;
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
 * The process of one replica, trusted counter, block server or provider on this machine. It may
 * have been started by this JVM, or by an earlier {@code tagma} command.
 */
public final class LocalProcess {
  private static final String REPLICA = "replica";
  private static final String COUNTER = "usig";

  /** How much of the end of a failed process's output is shown in the error message. */
  private static final int SHOWN_OUTPUT_BYTES = 4096;

  /**
   * The program that starts a process in a session of its own, so that signals from the terminal,
   * such as Ctrl-C, do not reach it.
   */
  private static final Path SETSID = Path.of("/usr/bin/setsid");

  /**
   * How long to wait, after a counter that was started here has ended, for another process to lock
   * its folder. A daemon locks the counter's file first, and its folder a moment later.
   */
  private static final long OTHER_COUNTER_WAIT_MILLIS = 2_000;

  /** The {@code tagma} subcommand that runs the process, such as {@code blocks server}. */
  private final List<String> subcommand;

  /**
   * The last word of the subcommand, such as {@code replica}. The pid file and the output file are
   * named after it: {@code replica.pid} and {@code replica.log}.
   */
  private final String kind;

  private final Path folder;

  /** The folder on which the process holds a {@link DataLock} while it runs. */
  private final Path dataFolder;

  /** The process, if this object has started it. */
  private @Nullable Process startedProcess;
  /** The length of the output file when this object started the process. */
  private long outputStart;
  /** When the process that this object has started was last seen alive. */
  private long lastSeenAlive;

  private LocalProcess(String command, Path folder, Path dataFolder) {
    subcommand = List.of(command.split(" ", -1));
    kind = subcommand.get(subcommand.size() - 1);
    this.folder = folder;
    this.dataFolder = dataFolder;
  }

  /** Returns the path of the {@code tagma} script that has started this JVM. */
  public static Path launcher() {
    return Path.of(
        requireNonNull(System.getProperty("tagma.home"), "run this through bin/tagma"),
        "bin",
        "tagma");
  }

  public static LocalProcess replica(Path folder) {
    return new LocalProcess(REPLICA, folder, ReplicaFolder.data(folder));
  }

  public static LocalProcess counter(Path folder) {
    return new LocalProcess(COUNTER, folder, folder);
  }

  public static LocalProcess blockServer(Path folder) {
    return new LocalProcess("blocks server", folder, BlockServerFolder.data(folder));
  }

  public static LocalProcess provider(Path folder) {
    return new LocalProcess("archive provider", folder, folder);
  }

  /**
   * Writes this JVM's process id to the pid file. A server calls this once it holds its folder's
   * lock, so that a second server that fails to get the lock cannot overwrite the id.
   */
  public void recordPid() throws IOException {
    recordPid(ProcessHandle.current().pid());
  }

  private void recordPid(long pid) throws IOException {
    Files.writeString(pidFile(), pid + "\n");
  }

  private Path pidFile() {
    return folder.resolve(kind + ".pid");
  }

  private Path outputFile() {
    return folder.resolve(kind + ".log");
  }

  /**
   * Returns whether the process does not listen yet, and still may.
   *
   * <p>A running replica starts its own counter, and may do so at the same moment as this object.
   * The slower of the two daemons then exits. If that is the one started here, this object forgets
   * it, and stands for the other daemon from then on.
   */
  boolean isStarting() throws IOException {
    if (startedProcess == null || startedProcess.isAlive()) {
      lastSeenAlive = Clock.SYSTEM.elapsedMillis();
      return !isListening();
    }
    if (!kind.equals(COUNTER)) {
      return false;
    }
    if (DataLock.isHeld(dataFolder)) {
      startedProcess = null;
      deletePidFile();
      return !isListening();
    }
    return Clock.SYSTEM.elapsedMillis() - lastSeenAlive < OTHER_COUNTER_WAIT_MILLIS;
  }

  /**
   * Kills the process if this object has started it, together with its children, such as the swtpm
   * emulator.
   */
  void kill() {
    if (startedProcess != null) {
      List<ProcessHandle> children = startedProcess.children().toList();
      startedProcess.destroyForcibly().onExit().join();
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
    return startedProcess != null;
  }

  public boolean isRunning() throws IOException {
    return (startedProcess != null && startedProcess.isAlive()) || DataLock.isHeld(dataFolder);
  }

  /**
   * Starts the process, and does not wait for it to listen. Its output is appended to its output
   * file.
   *
   * @param endsWithParent whether the process is to end when this JVM does
   */
  void start(boolean endsWithParent) throws IOException {
    List<String> command = new ArrayList<>();
    if (!endsWithParent && Files.isExecutable(SETSID)) {
      command.add(SETSID.toString());
    }
    command.add(launcher().toString());
    command.addAll(subcommand);
    command.add(folder.toAbsolutePath().toString());
    if (endsWithParent) {
      command.add(ParentProcessWatcher.OPTION);
    }
    if (!Files.exists(outputFile())) {
      // Only the owner may read the output, because it includes the messages of a service's
      // exceptions, which may hold users' data.
      Files.createFile(outputFile(), KeyFolder.SECRET_FILE);
    }
    File output = outputFile().toFile();
    outputStart = output.length();
    startedProcess = new ProcessBuilder(command)
        .redirectInput(endsWithParent ? Redirect.PIPE : Redirect.from(new File("/dev/null")))
        .redirectOutput(Redirect.appendTo(output))
        .redirectErrorStream(true)
        .start();
    lastSeenAlive = Clock.SYSTEM.elapsedMillis();
    if (kind.equals(COUNTER)) {
      recordPid(startedProcess.pid());
    }
  }

  private boolean isListening() throws IOException {
    return lockHolder().filter(DataLock.Holder::listens).isPresent();
  }

  /**
   * Returns the running process, or empty if there is none that may safely be signalled.
   *
   * <p>Unless this object has started the process, its id comes from the lock file, and is checked
   * in two ways. The process with that id must have the lock file open, which rules out an id from
   * another PID namespace. Except for a counter, the id must also be in the pid file, which rules
   * out an application that embeds a replica.
   */
  public Optional<ProcessHandle> handle() throws IOException {
    if (startedProcess != null) {
      return Optional.of(startedProcess.toHandle());
    }
    String recorded = Files.exists(pidFile()) ? Files.readString(pidFile()).strip() : "";
    Optional<Long> id = lockHolder()
        .map(DataLock.Holder::pid)
        .filter(pid -> kind.equals(COUNTER) || pid.toString().equals(recorded));
    return id.isPresent() && DataLock.isOpenIn(id.get(), dataFolder)
        ? ProcessHandle.of(id.get())
        : Optional.empty();
  }

  private Optional<DataLock.Holder> lockHolder() throws IOException {
    Process child = startedProcess;
    if (child != null) {
      // Do not test the lock, since that takes it briefly and could get in the child's way. The
      // child's id in the lock file is proof enough.
      return DataLock.holder(dataFolder).filter(holder -> holder.pid() == child.pid());
    }
    return DataLock.isHeld(dataFolder) ? DataLock.holder(dataFolder) : Optional.empty();
  }

  void deletePidFile() throws IOException {
    Files.deleteIfExists(pidFile());
  }

  /**
   * Throws if this object has started the process and it has ended, unless it is a replica that
   * exited with 0. The exception's message includes the end of the process's output.
   */
  public void checkAlive() throws IOException {
    // A retiring replica exits with 0 when it is no longer needed, which is not a failure.
    if (startedProcess == null
        || startedProcess.isAlive()
        || (kind.equals(REPLICA) && startedProcess.exitValue() == 0)) {
      return;
    }
    Path path = outputFile();
    try (InputStream output = Files.newInputStream(path)) {
      output.skipNBytes(Math.max(outputStart, Files.size(path) - SHOWN_OUTPUT_BYTES));
      String message = folder + " ended with status " + startedProcess.exitValue() + ". " + path
          + " says:\n" + new String(output.readAllBytes(), UTF_8).strip();
      throw startedProcess.exitValue() == ExitStatus.USAGE_ERROR
          ? new ConfigException(message)
          : new FatalException(message);
    }
  }
}
