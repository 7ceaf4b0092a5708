package dev.tagma.internal.cli;

import dev.tagma.internal.server.ReplicaFolder;
import dev.tagma.internal.server.ReplicaServer;
import dev.tagma.internal.server.Restarter;
import dev.tagma.internal.server.ServiceSource;
import java.io.IOException;
import java.nio.file.Path;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(
    name = "replica",
    description =
        "Runs one replica in the foreground, and the counter daemon beside its folder if that is not running.")
final class ReplicaCommand implements Callable<Integer> {
  @Parameters(paramLabel = "DIR/replica-I", description = "The replica's folder.")
  private Path path = Path.of("");

  @Option(
      names = "--supervised",
      description =
          "Says that something starts it again when it exits with 75, as it then does for 'tagma admin recover'.")
  private boolean supervised;

  @Mixin
  private Tether tether = new Tether();

  @Override
  public Integer call() throws IOException {
    ReplicaFolder folder = ReplicaFolder.read(path);
    ReplicaServer server = ReplicaServer.start(
        folder,
        ServiceSource.inOwnProcess(),
        supervised ? Restarter.SUPERVISOR : Restarter.WATCHDOG,
        LocalProcess.replica(path)::recordPid);
    int status = tether.await(server);
    return status == 0 && server.awaitsRestart() ? Main.RESTART : status;
  }
}
