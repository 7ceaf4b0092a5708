package dev.tagma.internal.cli.blocks;

import dev.tagma.internal.blocks.host.BlockServerFolder;
import dev.tagma.internal.blocks.host.RunningBlockServer;
import dev.tagma.internal.cli.launcher.LocalProcess;
import dev.tagma.internal.cli.launcher.ParentProcessWatcher;
import java.io.IOException;
import java.nio.file.Path;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Parameters;

/** The {@code tagma blocks server} command, which runs one block server in the foreground. */
@Command(name = "server", description = "Runs one server in the foreground.")
final class BlocksServerCommand implements Callable<Integer> {
  @Parameters(paramLabel = "DIR/server-I", description = "The server's folder.")
  private Path path = Path.of("");

  @Mixin
  private ParentProcessWatcher parentWatcher = new ParentProcessWatcher();

  @Override
  public Integer call() throws IOException {
    return parentWatcher.awaitStop(RunningBlockServer.start(
        BlockServerFolder.read(path), LocalProcess.blockServer(path)::recordPid));
  }
}
