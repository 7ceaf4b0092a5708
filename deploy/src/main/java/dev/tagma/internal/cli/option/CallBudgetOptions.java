package dev.tagma.internal.cli.option;

import static java.util.Objects.requireNonNullElse;

import dev.tagma.internal.cluster.CallBudget;
import dev.tagma.internal.epoch.ConfigBuilder;
import java.util.Objects;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The options that change the call budget, which limits what one call to the service may use. */
public final class CallBudgetOptions {
  @Option(
      names = "--call-steps",
      paramLabel = "N",
      description =
          "The method calls and loop iterations that one call may make in the service's jar.")
  private @Nullable Long steps;

  @Option(
      names = "--call-depth",
      paramLabel = "N",
      description = "How deeply the methods of the service's jar may nest.")
  private @Nullable Integer depth;

  @Option(
      names = "--call-allocated-bytes",
      paramLabel = "N",
      description = "The bytes that the service's jar may allocate in one call.")
  private @Nullable Long allocatedBytes;

  @Option(
      names = "--call-read-bytes",
      paramLabel = "N",
      description = "The bytes that one call may read from the state.")
  private @Nullable Long readBytes;

  @Option(
      names = "--call-millis",
      paramLabel = "N",
      description = "The milliseconds that one call may run.")
  private @Nullable Integer millis;

  /** Sets the limits that were given on the command line, and keeps the budget's other limits. */
  public void applyTo(ConfigBuilder builder) {
    if (Stream.of(steps, depth, allocatedBytes, readBytes, millis).anyMatch(Objects::nonNull)) {
      CallBudget old = builder.old().rules().budget();
      builder.setBudget(new CallBudget(
          requireNonNullElse(steps, old.steps()),
          requireNonNullElse(depth, old.depth()),
          requireNonNullElse(allocatedBytes, old.allocatedBytes()),
          requireNonNullElse(readBytes, old.readBytes()),
          requireNonNullElse(millis, old.millis())));
    }
  }
}
