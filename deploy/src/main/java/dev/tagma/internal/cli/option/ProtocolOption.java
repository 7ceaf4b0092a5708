package dev.tagma.internal.cli.option;

import dev.tagma.internal.cluster.ProtocolKind;
import picocli.CommandLine.Option;

/** The required {@code --protocol} option, for the commands that have no default protocol. */
public final class ProtocolOption {
  public static final String CHOICES = "pbft, zyzzyva, zyzzyva5, minbft or minzyzzyva";

  @Option(
      names = "--protocol",
      required = true,
      paramLabel = "P",
      description = "The protocol: " + CHOICES + ".")
  public ProtocolKind kind = ProtocolKind.MINBFT;
}
