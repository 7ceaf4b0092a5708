package dev.tagma.internal.cli.cluster;

import dev.tagma.internal.epoch.Anchor;
import dev.tagma.internal.epoch.EpochChain;
import dev.tagma.internal.server.folder.ReplicaFolder;
import java.nio.file.Path;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/**
 * The {@code tagma anchor} command, which prints the anchor of a replica's latest epoch. A watchdog
 * stores the anchor where an intruder in the replica cannot change it.
 */
@Command(
    name = "anchor",
    description =
        "Prints the anchor of a replica's latest epoch. A watchdog keeps it, so that no intruder can forge the configuration.")
public final class AnchorCommand implements Runnable {
  @Parameters(paramLabel = "DIR/replica-I", description = "The replica's folder.")
  private Path path = Path.of("");

  @Option(
      names = "--from",
      paramLabel = "ANCHOR",
      description =
          "An earlier anchor. The command fails unless epoch certificates lead from it to the latest epoch.")
  private @Nullable String from;

  @Override
  public void run() {
    EpochChain epochs = ReplicaFolder.read(path).epochs();
    if (from != null) {
      Anchor.parse(from).check(epochs);
    }
    System.out.println(Anchor.of(epochs.current()));
  }
}
