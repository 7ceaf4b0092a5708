package dev.tagma.internal.cli.cluster;

import dev.tagma.internal.cli.launcher.ParentProcessWatcher;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.usig.CounterFolder;
import dev.tagma.internal.usig.daemon.CounterDaemon;
import dev.tagma.internal.usig.daemon.CounterServer;
import dev.tagma.internal.usig.tpm.TpmCertifier;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Objects;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/** The {@code tagma usig} command, which runs one trusted counter in the foreground. */
@Command(
    name = "usig",
    description = "Runs one trusted counter in the foreground: a daemon, or a TPM's driver.")
public final class UsigCommand implements Callable<Integer> {
  @Parameters(paramLabel = "DIR/usig-I", description = "The counter's folder.")
  private Path folder = Path.of("");

  @Option(
      names = "--socket",
      paramLabel = "PATH",
      description = "Where to listen (default: 'socket' in that folder).")
  private @Nullable Path socket;

  @Mixin
  private ParentProcessWatcher parentWatcher = new ParentProcessWatcher();

  @Override
  @SuppressWarnings("SystemExitOutsideMain") // A counter serves until its process ends.
  public Integer call() throws IOException {
    ConfigException.require(
        CounterFolder.holdsCounter(folder),
        folder + " is not a counter's folder; 'tagma init' and 'tagma enrol' make them");
    Path listen = Objects.requireNonNullElse(socket, folder.resolve(CounterServer.SOCKET));
    parentWatcher.onParentExit(() -> System.exit(0));
    if (TpmCertifier.isTpmFolder(folder)) {
      CounterServer.run(folder, listen, new TpmCertifier(folder));
    } else {
      CounterDaemon.run(folder, listen);
    }
    return 0;
  }
}
