package dev.tagma.internal.cli.option;

import dev.tagma.internal.log.Durability;
import picocli.CommandLine.Option;

/** The {@code --durability} option, for the commands that make a cluster. */
public final class DurabilityOption {
  @Option(
      names = "--durability",
      paramLabel = "D",
      description = "sync (the default) survives a power cut; os, only a crash of the process.")
  public Durability level = Durability.SYNC;
}
