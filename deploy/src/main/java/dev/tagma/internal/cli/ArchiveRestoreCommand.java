package dev.tagma.internal.cli;

import dev.tagma.internal.archive.Times;
import dev.tagma.internal.archive.owner.Scratch;
import dev.tagma.internal.archive.owner.SnapshotRecord;
import dev.tagma.internal.archive.owner.Snapshots;
import dev.tagma.internal.archive.tree.Restorer;
import dev.tagma.internal.util.Text;
import dev.tagma.internal.yaml.Sizes;
import java.io.IOException;
import java.nio.file.Path;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Parameters;

@Command(name = "restore", description = "Writes a snapshot's files into a new or empty folder.")
final class ArchiveRestoreCommand implements Callable<Integer> {
  @Mixin
  private OwnerOption owner = new OwnerOption();

  @Parameters(
      index = "0",
      paramLabel = "SNAPSHOT",
      description = "'latest', or the start of an id.")
  private String wanted = "";

  @Parameters(index = "1", paramLabel = "TARGET", description = "The folder.")
  private Path target = Path.of("");

  @Override
  public Integer call() throws IOException {
    try (OwnerOption.Open archive = owner.open();
        Scratch scratch = archive.newScratch()) {
      Snapshots.Snapshot snapshot = archive.snapshots().find(wanted);
      SnapshotRecord record = snapshot.record();
      long failures;
      try (ProgressBar bar = new ProgressBar("restoring")) {
        failures =
            Restorer.restore(archive.panel(), scratch, record, target, bar.ofTotal(record.bytes()));
      }
      if (failures > 0) {
        System.err.println(
            "tagma: " + failures
                + " files or folders could not be restored. Such a file is missing, or empty with mode 000");
        return Main.FAILED;
      }
      System.out.printf(
          "Restored snapshot %s of %s, taken %s, to %s: %s and %s.%n",
          snapshot.id(),
          Text.printable(record.source()),
          Times.show(record.time()),
          target,
          Text.count(record.files(), "file"),
          Sizes.rounded(record.bytes()));
      return 0;
    }
  }
}
