package dev.tagma.internal.cli;

import java.io.IOException;
import java.nio.file.Path;
import java.util.Optional;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Parameters;

@Command(name = "init", description = "Writes a new cluster's configuration, keys and empty logs.")
final class InitCommand implements Callable<Integer> {
  @Parameters(paramLabel = "DIR", description = "The folder for the cluster.")
  private Path folder = Path.of("");

  @Mixin
  private ProtocolOption protocol = new ProtocolOption();

  @Mixin
  private FoundingOptions founding = new FoundingOptions();

  @Override
  public Integer call() throws IOException {
    founding.create(
        folder, protocol.kind, FoundingOptions.Defaults.of(protocol.kind), Optional.empty());
    return 0;
  }
}
