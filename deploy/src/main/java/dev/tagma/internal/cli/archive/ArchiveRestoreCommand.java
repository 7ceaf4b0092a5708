package dev.tagma.internal.cli.archive;

import dev.tagma.internal.archive.ArchiveTime;
import dev.tagma.internal.archive.owner.ScratchSpace;
import dev.tagma.internal.archive.owner.SnapshotCatalog;
import dev.tagma.internal.archive.owner.SnapshotRecord;
import dev.tagma.internal.archive.tree.SnapshotRestorer;
import dev.tagma.internal.cli.output.ExitStatus;
import dev.tagma.internal.cli.output.ProgressBar;
import dev.tagma.internal.text.Text;
import dev.tagma.internal.yaml.ByteSizes;
import java.io.IOException;
import java.nio.file.Path;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Parameters;

/** The {@code tagma archive restore} command, which writes a snapshot's files into a folder. */
@Command(name = "restore", description = "Writes a snapshot's files into a new or empty folder.")
final class ArchiveRestoreCommand implements Callable<Integer> {
  @Mixin
  private OwnerFolderOption owner = new OwnerFolderOption();

  @Parameters(
      index = "0",
      paramLabel = "SNAPSHOT",
      description = "'latest', or the start of an id.")
  private String snapshotId = "";

  @Parameters(index = "1", paramLabel = "TARGET", description = "The folder to restore into.")
  private Path target = Path.of("");

  @Override
  public Integer call() throws IOException {
    try (OwnerFolderOption.OpenArchive archive = owner.open();
        ScratchSpace scratch = archive.newScratch()) {
      SnapshotCatalog.Snapshot snapshot = archive.snapshots().find(snapshotId);
      SnapshotRecord record = snapshot.record();
      long failures;
      try (ProgressBar bar = new ProgressBar("restoring")) {
        failures = SnapshotRestorer.restore(
            archive.providers(), scratch, record, target, bar.ofTotal(record.bytes()));
      }
      if (failures > 0) {
        System.err.println(
            "tagma: " + failures
                + " files or folders could not be restored. Such a file is missing, or empty with mode 000");
        return ExitStatus.FAILED;
      }
      System.out.printf(
          "Restored snapshot %s of %s, taken %s, to %s: %s and %s.%n",
          snapshot.id(),
          Text.printable(record.source()),
          ArchiveTime.format(record.time()),
          target,
          Text.count(record.files(), "file"),
          ByteSizes.rounded(record.bytes()));
      return 0;
    }
  }
}
