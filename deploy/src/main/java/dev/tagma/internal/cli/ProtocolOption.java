package dev.tagma.internal.cli;

import dev.tagma.internal.cluster.ProtocolKind;
import picocli.CommandLine.Option;

/** The protocol, for the commands that must be told one. */
final class ProtocolOption {
  static final String CHOICES = "pbft, zyzzyva, zyzzyva5, minbft or minzyzzyva";

  @Option(
      names = "--protocol",
      required = true,
      paramLabel = "P",
      description = "The protocol: " + CHOICES + ".")
  ProtocolKind kind = ProtocolKind.MINBFT;
}
