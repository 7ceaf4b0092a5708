package dev.tagma.internal.cli;

import dev.tagma.internal.epoch.Anchor;
import dev.tagma.internal.epoch.Epochs;
import dev.tagma.internal.server.ReplicaFolder;
import java.nio.file.Path;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(
    name = "anchor",
    description =
        "Prints what a watchdog keeps of a replica's latest epoch, so that no intruder can forge its configuration.")
final class AnchorCommand implements Runnable {
  @Parameters(paramLabel = "DIR/replica-I", description = "The replica's folder.")
  private Path path = Path.of("");

  @Option(
      names = "--from",
      paramLabel = "ANCHOR",
      description =
          "An earlier anchor. Unless signed handovers lead on from it, the command fails.")
  private @Nullable String from;

  @Override
  public void run() {
    Epochs epochs = ReplicaFolder.read(path).epochs();
    if (from != null) {
      Anchor.parse(from).check(epochs);
    }
    System.out.println(Anchor.of(epochs.current()));
  }
}
