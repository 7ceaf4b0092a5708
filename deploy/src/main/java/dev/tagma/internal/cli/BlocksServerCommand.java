package dev.tagma.internal.cli;

import dev.tagma.internal.blocks.host.RunningServer;
import dev.tagma.internal.blocks.host.ServerFolder;
import java.io.IOException;
import java.nio.file.Path;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Parameters;

@Command(name = "server", description = "Runs one server in the foreground.")
final class BlocksServerCommand implements Callable<Integer> {
  @Parameters(paramLabel = "DIR/server-I", description = "The server's folder.")
  private Path path = Path.of("");

  @Mixin
  private Tether tether = new Tether();

  @Override
  public Integer call() throws IOException {
    return tether.await(
        RunningServer.start(ServerFolder.read(path), LocalProcess.blockServer(path)::recordPid));
  }
}
