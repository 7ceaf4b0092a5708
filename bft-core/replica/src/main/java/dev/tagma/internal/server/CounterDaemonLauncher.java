package dev.tagma.internal.server;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.process.DataLock;
import dev.tagma.internal.server.folder.ReplicaFolder;
import dev.tagma.internal.server.folder.StagedFiles;
import dev.tagma.internal.text.Text;
import dev.tagma.internal.usig.CounterFolder;
import dev.tagma.internal.usig.daemon.ChildDaemon;
import dev.tagma.internal.usig.daemon.CounterServer;
import java.io.Closeable;
import java.io.IOException;
import java.lang.ProcessBuilder.Redirect;
import java.net.URISyntaxException;
import java.nio.file.FileSystemNotFoundException;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;

/**
 * Runs a replica's trusted-counter daemon as a child process, and restarts the daemon if it exits.
 * Thread-safe.
 *
 * <p>It does so only for a counter whose folder is named {@code usig-*} and lies beside the
 * replica's, where {@code init} puts it. This user must be able to write the counter's file, and no
 * daemon may be running for it yet. Any other counter must be started by someone else.
 */
final class CounterDaemonLauncher implements Closeable {
  private static final long RESTART_SECONDS = 1;
  private static final long STOP_SECONDS = 10;

  /**
   * The environment variables that the daemon does not inherit. The JVM options in them are meant
   * for the replica, and may contradict the daemon's options.
   */
  private static final List<String> JVM_OPTION_VARIABLES =
      List.of("JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS");

  /** The folder of the counter whose daemon should be running, or empty if there is none to run. */
  private Optional<Path> folder = Optional.empty();

  private @Nullable Process process;

  /**
   * Runs the daemon of the counter that a replica has in its current epoch. If the counter has
   * changed, the previous counter's daemon is stopped first.
   */
  synchronized void switchTo(ReplicaFolder replica) throws IOException {
    Optional<Path> next = daemonBeside(replica);
    if (!next.equals(folder)) {
      close();
      folder = next;
    }
    startIfStopped();
  }

  @Override
  public synchronized void close() throws IOException {
    Process child = process;
    folder = Optional.empty();
    process = null;
    if (child != null) {
      // The daemon exits when its standard input is closed.
      child.getOutputStream().close();
      child
          .onExit()
          .completeOnTimeout(child, STOP_SECONDS, TimeUnit.SECONDS)
          .join()
          .destroyForcibly();
    }
  }

  @SuppressWarnings("FutureReturnValueIgnored") // The restart reports its own failure.
  private void startIfStopped() throws IOException {
    if (folder.isEmpty()
        || (process != null && process.isAlive())
        || DataLock.isHeld(folder.get())) {
      return;
    }
    ProcessBuilder builder = new ProcessBuilder(
            Path.of(System.getProperty("java.home"), "bin", "java").toString(),
            "-Xmx64m",
            "-XX:+UseSerialGC",
            "-XX:+ExitOnOutOfMemoryError",
            "-cp",
            daemonJar().toString(),
            ChildDaemon.class.getName(),
            folder.get().toString())
        .redirectOutput(Redirect.DISCARD)
        .redirectError(Redirect.INHERIT);
    builder.environment().keySet().removeAll(JVM_OPTION_VARIABLES);
    process = builder.start();
    process
        .onExit()
        .thenRunAsync(
            this::restart, CompletableFuture.delayedExecutor(RESTART_SECONDS, TimeUnit.SECONDS));
  }

  private synchronized void restart() {
    try {
      startIfStopped();
    } catch (IOException e) {
      LoggerFactory.getLogger(CounterDaemonLauncher.class)
          .warn("the trusted counter cannot be started again: {}", Text.reason(e));
    }
  }

  /**
   * Returns the folder of a replica's counter, if that counter is a daemon that this class may
   * start.
   */
  private static Optional<Path> daemonBeside(ReplicaFolder replica) {
    if (replica.id().index() >= replica.cluster().size()
        || replica.backend() != UsigBackend.DAEMON) {
      return Optional.empty();
    }
    Path own = replica.path().toAbsolutePath().normalize();
    Path socket = own.resolve(StagedFiles.usigSettings(replica).socket()).normalize();
    return Optional.ofNullable(socket.getParent())
        .filter(counter -> socket.endsWith(CounterServer.SOCKET)
            && own.resolve("..").normalize().equals(counter.getParent())
            && CounterFolder.isMadeByInit(counter));
  }

  private static Path daemonJar() throws IOException {
    try {
      return Path.of(requireNonNull(ChildDaemon.class.getProtectionDomain().getCodeSource())
          .getLocation()
          .toURI());
    } catch (URISyntaxException | FileSystemNotFoundException | IllegalArgumentException e) {
      throw new IOException("its counter is not running; start that with 'tagma usig'", e);
    }
  }
}
