package dev.tagma.internal.cli;

import java.io.IOException;
import java.nio.file.Path;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Parameters;

@Command(
    name = "up",
    description = "Starts each local replica that is not running, and returns when they listen.")
final class UpCommand implements Callable<Integer> {
  @Parameters(paramLabel = "DIR", description = "The cluster's folder.")
  private Path folder = Path.of("");

  @Override
  public Integer call() throws IOException, InterruptedException {
    LocalReplicas replicas = LocalReplicas.toStart(folder);
    replicas.start(false);
    for (ReplicaProcess process : replicas.processes()) {
      System.out.println(process
          + (process.wasStartedHere() ? " started" : " was already running")
          + process.handle().map(handle -> " as process " + handle.pid()).orElse(""));
    }
    return 0;
  }
}
