package dev.tagma.internal.cli;

import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Parameters;

@Command(name = "down", description = "Stops the local replicas and their trusted counters.")
final class DownCommand implements Callable<Integer> {
  @Parameters(paramLabel = "DIR", description = "The cluster's folder.")
  private Path folder = Path.of("");

  @Override
  public Integer call() throws IOException, InterruptedException {
    List<LocalProcess> stopped = LocalMembers.toStop(folder).stop();
    stopped.forEach(process -> System.out.println(process + " stopped"));
    if (stopped.isEmpty()) {
      System.out.println("No replica of " + folder + " was running.");
    }
    return 0;
  }
}
