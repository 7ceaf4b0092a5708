package dev.tagma.internal.server.folder;

import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.folder.Folders;
import dev.tagma.internal.lifecycle.RecoveryStorage;
import dev.tagma.internal.time.Clock;
import dev.tagma.internal.yaml.YamlFile;
import dev.tagma.internal.yaml.YamlSection;
import dev.tagma.internal.yaml.YamlSetting;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.Path;
import java.time.DateTimeException;
import java.time.Instant;

/**
 * The files in a replica's folder that request a proactive recovery and report on the last one.
 *
 * <p>While the file {@code recover} exists, every start is a recovery. A running member that finds
 * the file stops as soon as its peers can do without it, or once it has waited for
 * {@code recovery-wait-seconds}. That file is deleted once the report has been written to
 * {@code data/recovery.yaml}.
 */
public record RecoveryFiles(Path folder) implements RecoveryStorage {
  private static final int FORMAT = 1;
  /**
   * If the file {@code recover} is at least this old, the time since it was written is not counted
   * as part of the recovery.
   */
  private static final long MAX_DOWNTIME_MILLIS = 600_000;

  @Override
  public boolean isDue() {
    return Files.exists(requestFile(), LinkOption.NOFOLLOW_LINKS);
  }

  public void markDue() throws IOException {
    if (!isDue()) {
      Files.createFile(requestFile());
    }
  }

  /**
   * Returns the last recovery. If the report is missing or unreadable, the result has the end time
   * 0 and an empty report.
   */
  @Override
  public LastRecovery last() {
    try {
      YamlSection file = YamlFile.read(reportFile(), FORMAT, "ended", "report");
      return new LastRecovery(
          Instant.parse(file.get("ended").as(text -> text)).toEpochMilli(),
          file.get("report").as(text -> text));
    } catch (ConfigException | DateTimeException | ArithmeticException e) {
      return new LastRecovery(0, "");
    }
  }

  /**
   * Writes "stopped" into the file {@code recover}, which tells the watchdog that the replica has
   * stopped.
   */
  public void markStopped() throws IOException {
    Folders.replace(requestFile(), "stopped\n".getBytes(StandardCharsets.UTF_8));
  }

  /**
   * Returns how long ago the replica stopped for this recovery, by the time at which the file
   * {@code recover} was last written. Returns 0 if that time is in the future, or ten minutes or
   * more ago.
   */
  @Override
  public long downtimeMillis() throws IOException {
    long downtime = Clock.SYSTEM.wallMillis()
        - Files.getLastModifiedTime(requestFile(), LinkOption.NOFOLLOW_LINKS).toMillis();
    return downtime >= 0 && downtime < MAX_DOWNTIME_MILLIS ? downtime : 0;
  }

  /** Stores a recovery's report, and then deletes the file {@code recover}. */
  @Override
  public void finish(LastRecovery last) throws IOException {
    Folders.replace(
        reportFile(),
        "# The last recovery.\nformat: %s\nended: \"%s\"\nreport: %s\n"
            .formatted(
                FORMAT, Instant.ofEpochMilli(last.endedMillis()), YamlSetting.quote(last.report()))
            .getBytes(StandardCharsets.UTF_8));
    Folders.delete(requestFile());
    Folders.sync(folder);
  }

  private Path requestFile() {
    return folder.resolve("recover");
  }

  private Path reportFile() {
    return ReplicaFolder.data(folder).resolve("recovery.yaml");
  }
}
