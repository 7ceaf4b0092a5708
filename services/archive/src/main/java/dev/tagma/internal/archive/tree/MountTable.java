package dev.tagma.internal.archive.tree;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import dev.tagma.Bytes;
import dev.tagma.internal.time.Clock;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashSet;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** The mount points that this process sees, cached for up to a second. Not thread-safe. */
final class MountTable {
  private static final Path TABLE = Path.of("/proc/self/mountinfo");
  private static final long MAX_AGE_MILLIS = 1_000;
  private static final Pattern OCTAL_ESCAPE = Pattern.compile("\\\\([0-7]{3})");

  private final Set<String> points = new HashSet<>();
  private long readAt = -MAX_AGE_MILLIS;

  /**
   * Returns how many levels a directory is below its nearest mount point. For example, if
   * {@code /mnt} is a mount point, that is 0 for {@code /mnt} and 2 for {@code /mnt/a/b}.
   */
  int levelsBelowMount(Bytes directory) throws IOException {
    if (Clock.SYSTEM.elapsedMillis() - readAt >= MAX_AGE_MILLIS) {
      read();
    }
    int levels = 0;
    for (String path = new String(directory.toByteArray(), ISO_8859_1);
        !path.isEmpty() && !points.contains(path);
        path = path.substring(0, path.lastIndexOf('/'))) {
      levels++;
    }
    return levels;
  }

  /**
   * Reads the mount points again. Each is the fifth field of a line of {@code mountinfo}, with
   * octal escapes.
   */
  private void read() throws IOException {
    points.clear();
    for (String line : Files.readString(TABLE, ISO_8859_1).split("\n", -1)) {
      if (!line.isEmpty()) {
        points.add(OCTAL_ESCAPE
            .matcher(line.split(" ", -1)[4])
            .replaceAll(escape -> Matcher.quoteReplacement(
                Character.toString(Integer.parseInt(escape.group(1), 8)))));
      }
    }
    readAt = Clock.SYSTEM.elapsedMillis();
  }
}
