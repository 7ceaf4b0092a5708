package dev.tagma.internal.server;

import dev.tagma.internal.util.Clock;
import dev.tagma.internal.util.Folders;
import dev.tagma.internal.yaml.ConfigException;
import dev.tagma.internal.yaml.Section;
import dev.tagma.internal.yaml.Setting;
import dev.tagma.internal.yaml.YamlFile;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.Path;
import java.time.DateTimeException;
import java.time.Instant;

/**
 * What a replica's folder says of recoveries. While the file {@code recover} is there, a running
 * replica waits for its turn and stops, and each start is a recovery. It goes once the report has
 * been written.
 */
public record RecoveryFiles(Path folder) {
  private static final int FORMAT = 1;
  private static final long MAX_AWAY_MILLIS = 600_000;

  /** A recovery's report, and when it ended in milliseconds since 1970. */
  public record Last(long ended, String report) {}

  public boolean isDue() {
    return Files.exists(due(), LinkOption.NOFOLLOW_LINKS);
  }

  public void markDue() throws IOException {
    if (!isDue()) {
      Files.createFile(due());
    }
  }

  /** Returns the last recovery. One that cannot be read counts as none. */
  public Last last() {
    try {
      Section file = YamlFile.read(report(), FORMAT, "ended", "report");
      return new Last(
          Instant.parse(file.get("ended").as(text -> text)).toEpochMilli(),
          file.get("report").as(text -> text));
    } catch (ConfigException | DateTimeException | ArithmeticException e) {
      return new Last(0, "");
    }
  }

  /** Tells the watchdog that the replica has stopped. */
  void markStopped() throws IOException {
    Folders.replace(due(), "stopped\n".getBytes(StandardCharsets.UTF_8));
  }

  /** Returns how long ago it stopped, if that was a part of this recovery. */
  long awayMillis() throws IOException {
    long away = Clock.SYSTEM.wallMillis()
        - Files.getLastModifiedTime(due(), LinkOption.NOFOLLOW_LINKS).toMillis();
    return away >= 0 && away < MAX_AWAY_MILLIS ? away : 0;
  }

  void finish(Last last) throws IOException {
    Folders.replace(
        report(),
        "# The last recovery.\nformat: %s\nended: \"%s\"\nreport: %s\n"
            .formatted(FORMAT, Instant.ofEpochMilli(last.ended()), Setting.quote(last.report()))
            .getBytes(StandardCharsets.UTF_8));
    Folders.delete(due());
    Folders.sync(folder);
  }

  private Path due() {
    return folder.resolve("recover");
  }

  private Path report() {
    return ReplicaFolder.data(folder).resolve("recovery.yaml");
  }
}
