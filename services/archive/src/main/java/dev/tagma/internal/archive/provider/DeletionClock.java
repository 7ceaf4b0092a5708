package dev.tagma.internal.archive.provider;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import dev.tagma.internal.archive.ArchiveTime;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.folder.Folders;
import dev.tagma.internal.text.RateLimitedLogger;
import dev.tagma.internal.text.Text;
import dev.tagma.internal.time.Clock;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * The clock by which a provider decides that an object has expired and may be deleted. It follows
 * the wall clock, but advances by at most 11 hours in every 10 that the provider runs. So a wall
 * clock that jumps ahead deletes nothing at once, even across a restart. The price is that after
 * downtime this clock catches up slowly. Thread-safe.
 */
final class DeletionClock {
  static final String FILE = "deletion-time";
  private static final Pattern FORMAT = Pattern.compile("TAGMA DELETION TIME 1 (\\d{1,18})\\s*");

  private final Clock clock;
  private final Path file;
  private final RateLimitedLogger warnings;
  /** The latest time that this clock has reached, which is also saved in its file. */
  private long deletionTimeMillis;

  private long lastElapsedMillis;

  /**
   * Reads the saved time from the provider's folder. If none is saved, the clock starts at the wall
   * clock's time.
   */
  DeletionClock(Path folder, Clock clock) throws IOException {
    this.clock = clock;
    file = folder.resolve(FILE);
    warnings = new RateLimitedLogger(DeletionClock.class, clock);
    lastElapsedMillis = clock.elapsedMillis();
    if (Files.exists(file)) {
      Matcher text = FORMAT.matcher(Files.readString(file, ISO_8859_1));
      ConfigException.require(
          text.matches(),
          file
              + " is damaged, or of a later release. If no later one has run here, see that the clock is right, and delete it");
      deletionTimeMillis = Long.parseLong(text.group(1));
    } else {
      deletionTimeMillis = clock.wallMillis();
      save();
    }
  }

  /**
   * Advances and saves this clock, and returns its time in seconds since 1970. The result is never
   * ahead of the wall clock.
   */
  synchronized long now() {
    long wall = clock.wallMillis();
    long runMillis = clock.elapsedMillis() - lastElapsedMillis;
    lastElapsedMillis += runMillis;
    deletionTimeMillis = Math.max(
        deletionTimeMillis, Math.min(wall, deletionTimeMillis + runMillis + runMillis / 10));
    save();
    if (wall - deletionTimeMillis > 1000 * ArchiveTime.DAY) {
      warnings.warn(
          "the clock has jumped ahead, or the provider was down, so it deletes as if it were "
              + ArchiveTime.format(deletionTimeMillis / 1000)
              + ". If the clock is right, stop it, delete "
              + file + ", and start it");
    }
    return Math.min(wall, deletionTimeMillis) / 1000;
  }

  /**
   * Saves the time, and only warns if that fails, because a full disk must not stop the deletions
   * that would free it. An outdated file is safe: it only delays deletions.
   */
  private void save() {
    try {
      Folders.replace(
          file, ("TAGMA DELETION TIME 1 " + deletionTimeMillis + "\n").getBytes(ISO_8859_1));
    } catch (IOException e) {
      warnings.warn("cannot write " + file + ": " + Text.reason(e));
    }
  }
}
