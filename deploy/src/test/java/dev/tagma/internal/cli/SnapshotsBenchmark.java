package dev.tagma.internal.cli;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/**
 * Measures the archive beside restic, on one tree. {@code mvn verify -Precovery} runs it, and
 * prints the figures.
 */
@Timeout(value = 30, unit = TimeUnit.MINUTES)
class SnapshotsBenchmark extends SnapshotsTestBase {
  private static final int ROUNDS_EACH = 3;
  private static final int LARGE_FILES = 16;
  private static final int SMALL_FILES = 16_384;
  private static final int SMALL_BYTES = 64 << 10;

  private final SplittableRandom random = new SplittableRandom(1);
  private final List<String> words = Stream.generate(
          () -> Long.toString(random.nextLong(1L << 30), 36) + " ")
      .limit(4_096)
      .toList();

  @Test
  void besideRestic() throws IOException {
    shell.require("restic", "restic");
    shell.require("/usr/bin/time", "time");
    shell.export("TAGMA_OPTS", "");
    shell.export("RESTIC_PASSWORD", "benchmark");
    shell.export("RESTIC_CACHE_DIR", folder.resolve("cache").toString());
    shell.export("TAGMA", Shell.TAGMA.toString());
    for (int i = 0; i < SMALL_FILES; i++) {
      writeSmall(i);
    }
    for (int i = 0; i < LARGE_FILES; i++) {
      Files.write(
          Files.createDirectories(folder.resolve("tree/" + i % 4)).resolve("large-" + i),
          bytes(64 << 20, i % 2 == 0));
    }

    for (int round = 0; round < ROUNDS_EACH; round++) {
      sh(
          "$TAGMA archive down a; rm -rf a/provider-*/data/* a/owner/snapshots repository cache; $TAGMA archive up a; restic -r repository init");
      measure("restic backup", "restic -r repository backup tree");
      measure("tagma snapshot", "$TAGMA archive snapshot -c a/owner tree");
      measure("restic restore", "restic -r repository restore latest --target restored");
      sh("rm -r restored");
      measure("tagma restore", "$TAGMA archive restore -c a/owner latest restored");
      sh("diff -r tree restored; rm -r restored");
    }
    System.out.print(sh("grep VmHWM /proc/$(cat a/provider-0/*.pid)/status"));

    System.out.print(sh("du -sb repository"));
    changeOnePercent();
    measure("restic backup after a change", "restic -r repository backup tree");
    measure("tagma snapshot after a change", "$TAGMA archive snapshot -c a/owner tree");
    System.out.print(sh("du -sb repository"));
    measure("tagma audit", "$TAGMA archive audit -c a/owner");

    measure("tagma snapshot of a quarter", "$TAGMA archive snapshot -c a/owner tree/0");
    measure("tagma restore of a quarter", "$TAGMA archive restore -c a/owner latest quarter");
  }

  /** Replaces every hundredth small file, and overwrites 1% of each large one, in five places. */
  private void changeOnePercent() throws IOException {
    for (int i = 0; i < SMALL_FILES; i += 100) {
      writeSmall(i + i / 100 % 8);
    }
    for (int i = 0; i < LARGE_FILES; i++) {
      try (FileChannel file = FileChannel.open(
          folder.resolve("tree/" + i % 4 + "/large-" + i), StandardOpenOption.WRITE)) {
        for (int place = 0; place < 5; place++) {
          file.write(
              ByteBuffer.wrap(bytes((64 << 20) / 500, i % 2 == 0)), random.nextInt(63 << 20));
        }
      }
    }
  }

  private void writeSmall(int index) throws IOException {
    Path directory =
        Files.createDirectories(folder.resolve("tree/" + index % 4 + "/" + index / 256));
    Files.write(
        directory.resolve("small-" + index),
        bytes(random.nextInt(2 * SMALL_BYTES), index / 4 % 2 == 0));
  }

  /** Half of the data is random, and half is words, which compress. */
  private byte[] bytes(int length, boolean isText) {
    byte[] bytes = new byte[length];
    random.nextBytes(bytes);
    for (ByteBuffer out = ByteBuffer.wrap(bytes); isText && out.remaining() > 8; ) {
      out.put(words.get(random.nextInt(1 + random.nextInt(words.size()))).getBytes(UTF_8));
    }
    return bytes;
  }

  private void measure(String what, String command) {
    String output = sh("sync; /usr/bin/time -o time -f '%e s, %M KiB' " + command
        + " | grep Sent || true; cat time");
    assertThat(output).doesNotContain("Command exited");
    System.out.println("Measured " + what + ": " + output.strip().replace('\n', ' '));
  }
}
