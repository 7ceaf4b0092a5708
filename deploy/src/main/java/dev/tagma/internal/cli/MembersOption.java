package dev.tagma.internal.cli;

import java.nio.file.Path;
import dev.tagma.internal.server.ReplicaCard;
import picocli.CommandLine.Option;
import java.util.List;
import java.util.ArrayList;
/** Replicas that have made their own keys. */
final class MembersOption {
  @Option(
      names = {"--members", "--member"},
      split = ",",
      paramLabel = "FILE",
      description = "What 'tagma keygen' printed for replicas, on their own hosts.")
  private List<Path> files = new ArrayList<>();

  List<ReplicaCard> read() {
    return ReplicaCard.readAll(files);
  }
}
