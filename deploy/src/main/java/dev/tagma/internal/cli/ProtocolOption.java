package dev.tagma.internal.cli;

import dev.tagma.internal.cluster.ProtocolKind;
import picocli.CommandLine.Option;

/** The required {@code --protocol} option, for the commands that have no default protocol. */
final class ProtocolOption {
  static final String CHOICES = "pbft, zyzzyva, zyzzyva5, minbft or minzyzzyva";

  @Option(
      names = "--protocol",
      required = true,
      paramLabel = "P",
      description = "The protocol: " + CHOICES + ".")
  ProtocolKind kind = ProtocolKind.MINBFT;
}
