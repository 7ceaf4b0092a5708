package dev.tagma.internal.cli;

import dev.tagma.internal.server.ReplicaFolder;
import dev.tagma.internal.server.ReplicaServer;
import dev.tagma.internal.server.Services;
import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(name = "replica", description = "Runs one replica in the foreground.")
final class ReplicaCommand implements Callable<Integer> {
  static final String TETHERED = "--until-input-closes";

  @Parameters(paramLabel = "DIR/replica-I", description = "The replica's folder.")
  private Path path = Path.of("");

  /** Lets a command that starts replicas for a while be sure that they end with it. */
  @Option(names = TETHERED, hidden = true)
  private boolean tethered;

  @Override
  public Integer call() throws IOException {
    ReplicaFolder folder = ReplicaFolder.read(path);
    Path pidFile = path.resolve(ReplicaProcess.PID_FILE);
    ReplicaServer server = ReplicaServer.start(
        folder,
        Services.load(folder),
        () -> Files.writeString(pidFile, ProcessHandle.current().pid() + "\n"));
    Runtime.getRuntime().addShutdownHook(new Thread(server::close));
    if (tethered) {
      Thread watcher = new Thread(() -> closeAtEndOfInput(server), "tagma-tether");
      watcher.setDaemon(true);
      watcher.start();
    }
    // A replica that stops itself has logged why.
    return server
        .stopped()
        .handle((unused, failure) -> failure == null ? 0 : Main.FAILED)
        .join();
  }

  private static void closeAtEndOfInput(ReplicaServer server) {
    try (server) {
      System.in.transferTo(OutputStream.nullOutputStream());
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
