package dev.tagma.internal.cli.option;

import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ProtocolKind;
import java.util.Objects;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/**
 * An optional {@code --protocol} option, for the commands that keep the cluster's current protocol
 * by default.
 */
public final class OptionalProtocolOption {
  @Option(
      names = "--protocol",
      paramLabel = "P",
      description = "Another protocol: " + ProtocolOption.CHOICES + ".")
  private @Nullable ProtocolKind kind;

  public ProtocolKind orProtocolOf(ClusterConfig cluster) {
    return Objects.requireNonNullElse(kind, cluster.protocol());
  }
}
