package dev.tagma.internal.cli;

import dev.tagma.internal.server.ReplicaCard;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import picocli.CommandLine.Option;

/** Replicas that have made their own keys. */
final class MembersOption {
  @Option(
      names = "--members",
      split = ",",
      paramLabel = "FILE",
      description = "What 'tagma keygen' printed for replicas, on their own hosts.")
  private List<Path> files = new ArrayList<>();

  List<ReplicaCard> read() {
    return ReplicaCard.readAll(files);
  }
}
