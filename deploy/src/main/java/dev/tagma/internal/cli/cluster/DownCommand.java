package dev.tagma.internal.cli.cluster;

import dev.tagma.internal.cli.launcher.LocalMembers;
import dev.tagma.internal.cli.launcher.LocalProcess;
import dev.tagma.internal.cli.launcher.StopCommand;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import picocli.CommandLine.Command;

/** The {@code tagma down} command, which stops a cluster's processes on this machine. */
@Command(name = "down", description = "Stops the local replicas and their trusted counters.")
public final class DownCommand extends StopCommand {
  DownCommand() {
    super("replica");
  }

  @Override
  public List<LocalProcess> stop(Path folder) throws IOException, InterruptedException {
    return LocalMembers.toStop(folder).stop();
  }
}
