package dev.tagma.internal.cli;

import dev.tagma.internal.usig.UsigBackend;
import picocli.CommandLine.Option;

/** The choice of trusted counter, for the commands that make a cluster. */
final class UsigOption {
  @Option(names = "--usig", paramLabel = "B", description = "The trusted counter: nonsecure.")
  UsigBackend backend = UsigBackend.NONSECURE;
}
