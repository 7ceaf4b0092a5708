package dev.tagma.internal.cli;

import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Parameters;

@Command(name = "down", description = "Stops the local servers.")
final class BlocksDownCommand implements Callable<Integer> {
  @Parameters(paramLabel = "DIR", description = "The store's folder.")
  private Path folder = Path.of("");

  @Override
  public Integer call() throws IOException, InterruptedException {
    List<LocalProcess> stopped = BlocksCommand.localServers(folder).stop();
    stopped.forEach(process -> System.out.println(process + " stopped"));
    if (stopped.isEmpty()) {
      System.out.println("No server of " + folder + " was running.");
    }
    return 0;
  }
}
