package dev.tagma.internal.cli;

import dev.tagma.internal.archive.Times;
import dev.tagma.internal.archive.owner.SnapshotRecord;
import dev.tagma.internal.archive.owner.Snapshots;
import dev.tagma.internal.util.Text;
import dev.tagma.internal.yaml.Sizes;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

@Command(name = "list", description = "Lists the snapshots, the oldest first.")
final class ArchiveListCommand implements Callable<Integer> {
  @Mixin
  private OwnerOption owner = new OwnerOption();

  @Option(names = "--json", description = "Prints one line of JSON.")
  private boolean json;

  @Override
  public Integer call() throws IOException {
    try (OwnerOption.Open archive = owner.open()) {
      List<Snapshots.Snapshot> all = archive.snapshots().list();
      System.out.println(
          json ? json(all) : all.isEmpty() ? "The archive has no snapshot." : table(all));
    }
    return 0;
  }

  private static String table(List<Snapshots.Snapshot> all) {
    String row = "%-32s  %-20s  %-20s  %9s  %10s  %s";
    List<String> lines = new ArrayList<>(
        List.of(row.formatted("ID", "TAKEN", "KEPT UNTIL", "FILES", "SIZE", "SOURCE")));
    for (Snapshots.Snapshot snapshot : all) {
      SnapshotRecord record = snapshot.record();
      lines.add(row.formatted(
          snapshot.id(),
          Times.show(record.time()),
          Times.show(record.expiry()),
          record.files(),
          Sizes.rounded(record.bytes()),
          Text.printable(record.source())));
    }
    return String.join("\n", lines);
  }

  private static String json(List<Snapshots.Snapshot> all) {
    return Json.object(out -> {
      out.writeArrayFieldStart("snapshots");
      for (Snapshots.Snapshot snapshot : all) {
        out.writeStartObject();
        out.writeStringField("id", snapshot.id());
        out.writeStringField("taken", Times.show(snapshot.record().time()));
        out.writeStringField("keptUntil", Times.show(snapshot.record().expiry()));
        out.writeNumberField("files", snapshot.record().files());
        out.writeNumberField("bytes", snapshot.record().bytes());
        out.writeStringField("source", snapshot.record().source());
        out.writeEndObject();
      }
      out.writeEndArray();
    });
  }
}
