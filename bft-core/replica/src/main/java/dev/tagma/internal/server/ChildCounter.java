package dev.tagma.internal.server;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.usig.CounterFolder;
import dev.tagma.internal.usig.daemon.ChildDaemon;
import dev.tagma.internal.usig.daemon.CounterServer;
import dev.tagma.internal.util.DataLock;
import dev.tagma.internal.util.Text;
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
 * Runs a replica's counter daemon as a child process, if that is where {@code init} puts it,
 * belongs to this user, and is not running. Any other has someone else to start it. Thread-safe.
 */
final class ChildCounter implements Closeable {
  private static final long RESTART_SECONDS = 1;
  private static final long STOP_SECONDS = 10;

  /** The options in these are meant for the replica, and may contradict the daemon's. */
  private static final List<String> JVM_OPTIONS = List.of("JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS");

  private Optional<Path> folder = Optional.empty();
  private @Nullable Process process;

  /** Turns to the counter that a replica has in its current epoch. */
  synchronized void follow(ReplicaFolder replica) throws IOException {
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
    builder.environment().keySet().removeAll(JVM_OPTIONS);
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
      LoggerFactory.getLogger(ReplicaServer.class)
          .warn("the trusted counter cannot be started again: {}", Text.reason(e));
    }
  }

  private static Optional<Path> daemonBeside(ReplicaFolder replica) {
    if (replica.id().index() >= replica.cluster().size()
        || replica.backend() != UsigBackend.DAEMON) {
      return Optional.empty();
    }
    Path own = replica.path().toAbsolutePath().normalize();
    Path socket = own.resolve(NextFiles.usig(replica).socket()).normalize();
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
