package dev.tagma.internal.cli.archive;

import dev.tagma.internal.archive.ArchiveTime;
import dev.tagma.internal.archive.owner.SnapshotCatalog;
import dev.tagma.internal.archive.owner.SnapshotRecord;
import dev.tagma.internal.cli.output.JsonOutput;
import dev.tagma.internal.text.Text;
import dev.tagma.internal.yaml.ByteSizes;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/**
 * The {@code tagma archive list} command, which lists an archive's snapshots as a table or as JSON.
 */
@Command(name = "list", description = "Lists the snapshots, the oldest first.")
final class ArchiveListCommand implements Callable<Integer> {
  @Mixin
  private OwnerFolderOption owner = new OwnerFolderOption();

  @Option(names = "--json", description = "Prints one line of JSON.")
  private boolean json;

  @Override
  public Integer call() throws IOException {
    try (OwnerFolderOption.OpenArchive archive = owner.open()) {
      List<SnapshotCatalog.Snapshot> all = archive.snapshots().list();
      System.out.println(
          json ? json(all) : all.isEmpty() ? "The archive has no snapshot." : table(all));
    }
    return 0;
  }

  private static String table(List<SnapshotCatalog.Snapshot> all) {
    String row = "%-32s  %-20s  %-20s  %9s  %10s  %s";
    List<String> lines = new ArrayList<>(
        List.of(row.formatted("ID", "TAKEN", "KEPT UNTIL", "FILES", "SIZE", "SOURCE")));
    for (SnapshotCatalog.Snapshot snapshot : all) {
      SnapshotRecord record = snapshot.record();
      lines.add(row.formatted(
          snapshot.id(),
          ArchiveTime.format(record.time()),
          ArchiveTime.format(record.expiry()),
          record.files(),
          ByteSizes.rounded(record.bytes()),
          Text.printable(record.source())));
    }
    return String.join("\n", lines);
  }

  private static String json(List<SnapshotCatalog.Snapshot> all) {
    return JsonOutput.object(out -> {
      out.writeArrayFieldStart("snapshots");
      for (SnapshotCatalog.Snapshot snapshot : all) {
        out.writeStartObject();
        out.writeStringField("id", snapshot.id());
        out.writeStringField("taken", ArchiveTime.format(snapshot.record().time()));
        out.writeStringField("keptUntil", ArchiveTime.format(snapshot.record().expiry()));
        out.writeNumberField("files", snapshot.record().files());
        out.writeNumberField("bytes", snapshot.record().bytes());
        out.writeStringField("source", snapshot.record().source());
        out.writeEndObject();
      }
      out.writeEndArray();
    });
  }
}
