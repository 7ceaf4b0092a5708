package dev.tagma.internal.cli.cluster;

import dev.tagma.internal.cli.launcher.LocalProcess;
import dev.tagma.internal.cli.launcher.ParentProcessWatcher;
import dev.tagma.internal.cli.output.ExitStatus;
import dev.tagma.internal.server.ReplicaServer;
import dev.tagma.internal.server.RestartPolicy;
import dev.tagma.internal.server.folder.ReplicaFolder;
import dev.tagma.internal.server.service.ServiceSource;
import java.io.IOException;
import java.nio.file.Path;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/** The {@code tagma replica} command, which runs one replica in the foreground. */
@Command(
    name = "replica",
    description =
        "Runs one replica in the foreground, and the counter daemon beside its folder if that is not running.")
public final class ReplicaCommand implements Callable<Integer> {
  @Parameters(paramLabel = "DIR/replica-I", description = "The replica's folder.")
  private Path path = Path.of("");

  @Option(
      names = "--supervised",
      description =
          "Says that a supervisor restarts the replica when it exits with 75. The replica then exits that way for 'tagma admin recover'.")
  private boolean supervised;

  @Mixin
  private ParentProcessWatcher parentWatcher = new ParentProcessWatcher();

  @Override
  public Integer call() throws IOException {
    ReplicaFolder folder = ReplicaFolder.read(path);
    ReplicaServer server = ReplicaServer.start(
        folder,
        ServiceSource.inOwnProcess(),
        supervised ? RestartPolicy.SUPERVISOR : RestartPolicy.WATCHDOG,
        LocalProcess.replica(path)::recordPid);
    int status = parentWatcher.awaitStop(server);
    return status == 0 && server.awaitsRestart() ? ExitStatus.RESTART : status;
  }
}
