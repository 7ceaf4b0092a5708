package dev.tagma.internal.cli;

import java.io.IOException;
import java.nio.file.Path;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Parameters;

@Command(
    name = "up",
    description = "Starts each local server that is not running, and returns when they listen.")
final class BlocksUpCommand implements Callable<Integer> {
  @Parameters(paramLabel = "DIR", description = "The store's folder.")
  private Path folder = Path.of("");

  @Override
  public Integer call() throws IOException, InterruptedException {
    LocalProcesses servers = BlocksCommand.localServers(folder);
    servers.start(false);
    servers.checkAlive();
    for (LocalProcess server : servers.processes()) {
      System.out.println(server.describeStart());
    }
    return 0;
  }
}
