package dev.tagma.internal.cli;

import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import picocli.CommandLine.Command;

/** The {@code tagma down} command, which stops a cluster's processes on this machine. */
@Command(name = "down", description = "Stops the local replicas and their trusted counters.")
final class DownCommand extends StopCommand {
  DownCommand() {
    super("replica");
  }

  @Override
  List<LocalProcess> stop(Path folder) throws IOException, InterruptedException {
    return LocalMembers.toStop(folder).stop();
  }
}
