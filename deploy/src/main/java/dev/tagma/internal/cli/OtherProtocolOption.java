package dev.tagma.internal.cli;

import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ProtocolKind;
import java.util.Objects;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The protocol, for the commands that otherwise keep the one that a cluster has. */
final class OtherProtocolOption {
  @Option(
      names = "--protocol",
      paramLabel = "P",
      description = "Another protocol: " + ProtocolOption.CHOICES + ".")
  private @Nullable ProtocolKind kind;

  ProtocolKind or(Cluster cluster) {
    return Objects.requireNonNullElse(kind, cluster.protocol());
  }
}
