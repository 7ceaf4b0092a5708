package dev.tagma.internal.cli.option;

import dev.tagma.internal.server.setup.ReplicaPublicKeyFile;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import picocli.CommandLine.Option;

/**
 * The {@code --members} option, which names the public-key files of replicas that have made their
 * own keys.
 */
public final class MembersOption {
  @Option(
      names = "--members",
      split = ",",
      paramLabel = "FILE",
      description =
          "The public-key files that 'tagma prepare', 'switch-counter' or 'keygen' printed for replicas, on their own hosts.")
  private List<Path> files = new ArrayList<>();

  public List<ReplicaPublicKeyFile> read() {
    return ReplicaPublicKeyFile.readAll(files);
  }
}
