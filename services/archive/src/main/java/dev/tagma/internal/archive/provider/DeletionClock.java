package dev.tagma.internal.archive.provider;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import dev.tagma.internal.archive.Times;
import dev.tagma.internal.util.Clock;
import dev.tagma.internal.util.Folders;
import dev.tagma.internal.util.Text;
import dev.tagma.internal.util.Warnings;
import dev.tagma.internal.yaml.ConfigException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * The time by which a provider deletes what has expired. It follows the wall clock, but gains at
 * most 11 hours in 10 that the provider runs. So a clock that jumps ahead deletes nothing at once,
 * also across a restart, and time that the provider was down is made up slowly. Thread-safe.
 */
final class DeletionClock {
  static final String FILE = "deletion-time";
  private static final Pattern FORMAT = Pattern.compile("TAGMA DELETION TIME 1 (\\d{1,18})\\s*");

  private final Clock clock;
  private final Path file;
  private final Warnings warnings;
  private long reachedMillis;
  private long elapsedMillis;

  /** Takes the provider's folder. Without a file there, it believes the wall clock. */
  DeletionClock(Path folder, Clock clock) throws IOException {
    this.clock = clock;
    file = folder.resolve(FILE);
    warnings = new Warnings(DeletionClock.class, clock);
    elapsedMillis = clock.elapsedMillis();
    if (Files.exists(file)) {
      Matcher text = FORMAT.matcher(Files.readString(file, ISO_8859_1));
      ConfigException.require(
          text.matches(),
          file
              + " is damaged, or of a later release. If no later one has run here, see that the clock is right, and delete it");
      reachedMillis = Long.parseLong(text.group(1));
    } else {
      reachedMillis = clock.wallMillis();
      save();
    }
  }

  /** Returns the time, in seconds since 1970. */
  synchronized long now() {
    long wall = clock.wallMillis();
    long ran = clock.elapsedMillis() - elapsedMillis;
    elapsedMillis += ran;
    reachedMillis = Math.max(reachedMillis, Math.min(wall, reachedMillis + ran + ran / 10));
    save();
    if (wall - reachedMillis > 1000 * Times.DAY) {
      warnings.warn(
          "the clock has jumped ahead, or the provider was down, so it deletes as if it were "
              + Times.show(reachedMillis / 1000) + ". If the clock is right, stop it, delete "
              + file + ", and start it");
    }
    return Math.min(wall, reachedMillis) / 1000;
  }

  /** A full disk must not stop the deletions that would free it. An older file only delays them. */
  private void save() {
    try {
      Folders.replace(file, ("TAGMA DELETION TIME 1 " + reachedMillis + "\n").getBytes(ISO_8859_1));
    } catch (IOException e) {
      warnings.warn("cannot write " + file + ": " + Text.reason(e));
    }
  }
}
