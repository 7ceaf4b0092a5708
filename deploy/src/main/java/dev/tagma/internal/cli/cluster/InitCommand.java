package dev.tagma.internal.cli.cluster;

import dev.tagma.internal.cli.option.NewClusterOptions;
import dev.tagma.internal.cli.option.ProtocolOption;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Optional;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Parameters;

/** The {@code tagma init} command, which makes the folder of a new cluster with an empty state. */
@Command(name = "init", description = "Writes a new cluster's configuration, keys and empty logs.")
public final class InitCommand implements Callable<Integer> {
  @Parameters(paramLabel = "DIR", description = "The folder for the cluster.")
  private Path folder = Path.of("");

  @Mixin
  private ProtocolOption protocol = new ProtocolOption();

  @Mixin
  private NewClusterOptions newCluster = new NewClusterOptions();

  @Override
  public Integer call() throws IOException {
    newCluster.create(
        folder, protocol.kind, NewClusterOptions.Defaults.of(protocol.kind), Optional.empty());
    return 0;
  }
}
