package dev.tagma.internal.cli.archive;

import dev.tagma.internal.archive.provider.ProviderFolder;
import dev.tagma.internal.archive.provider.RunningProvider;
import dev.tagma.internal.cli.launcher.LocalProcess;
import dev.tagma.internal.cli.launcher.ParentProcessWatcher;
import java.io.IOException;
import java.nio.file.Path;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Parameters;

/** The {@code tagma archive provider} command, which runs one provider in the foreground. */
@Command(name = "provider", description = "Runs one provider in the foreground.")
final class ArchiveProviderCommand implements Callable<Integer> {
  @Parameters(paramLabel = "DIR/provider-I", description = "The provider's folder.")
  private Path path = Path.of("");

  @Mixin
  private ParentProcessWatcher parentWatcher = new ParentProcessWatcher();

  @Override
  public Integer call() throws IOException {
    return parentWatcher.awaitStop(
        RunningProvider.start(ProviderFolder.read(path), LocalProcess.provider(path)::recordPid));
  }
}
