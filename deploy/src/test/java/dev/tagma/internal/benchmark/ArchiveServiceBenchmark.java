package dev.tagma.internal.benchmark;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.system.archive.ArchiveServiceTestBase;
import dev.tagma.internal.system.fixture.Shell;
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
 * A benchmark that compares the archive service with restic, on one generated tree of about 2 GiB.
 * {@code mvn verify -Pbenchmark} runs it, and prints the figures.
 */
@Timeout(value = 30, unit = TimeUnit.MINUTES)
class ArchiveServiceBenchmark extends ArchiveServiceTestBase {
  private static final int MEASURED_ROUNDS = 3;
  private static final int LARGE_FILES = 16;
  private static final int SMALL_FILES = 16_384;
  private static final int MEAN_SMALL_FILE_BYTES = 64 << 10;

  private final SplittableRandom random = new SplittableRandom(1);
  private final List<String> words = Stream.generate(
          () -> Long.toString(random.nextLong(1L << 30), 36) + " ")
      .limit(4_096)
      .toList();

  @Test
  void compareWithRestic() throws IOException {
    shell.requireTool("restic", "restic");
    shell.requireTool("/usr/bin/time", "time");
    shell.export("TAGMA_OPTS", "");
    shell.export("RESTIC_PASSWORD", "benchmark");
    shell.export("RESTIC_CACHE_DIR", folder.resolve("cache").toString());
    shell.export("TAGMA", Shell.TAGMA.toString());
    for (int i = 0; i < SMALL_FILES; i++) {
      writeSmallFile(i);
    }
    for (int i = 0; i < LARGE_FILES; i++) {
      Files.write(
          Files.createDirectories(folder.resolve("tree/" + i % 4)).resolve("large-" + i),
          fileContent(64 << 20, i % 2 == 0));
    }

    for (int round = 0; round < MEASURED_ROUNDS; round++) {
      sh(
          "$TAGMA archive down a; rm -rf a/provider-*/data/* a/owner/snapshots repository cache; $TAGMA archive up a; restic -r repository init");
      measureCommand("restic backup", "restic -r repository backup tree");
      measureCommand("tagma snapshot", "$TAGMA archive snapshot -c a/owner tree");
      measureCommand("restic restore", "restic -r repository restore latest --target restored");
      sh("rm -r restored");
      measureCommand("tagma restore", "$TAGMA archive restore -c a/owner latest restored");
      sh("diff -r tree restored; rm -r restored");
    }
    System.out.print(sh("grep VmHWM /proc/$(cat a/provider-0/*.pid)/status"));

    System.out.print(sh("du -sb repository"));
    changeOnePercent();
    measureCommand("restic backup after a change", "restic -r repository backup tree");
    measureCommand("tagma snapshot after a change", "$TAGMA archive snapshot -c a/owner tree");
    System.out.print(sh("du -sb repository"));
    measureCommand("tagma audit", "$TAGMA archive audit -c a/owner");

    measureCommand("tagma snapshot of a quarter", "$TAGMA archive snapshot -c a/owner tree/0");
    measureCommand(
        "tagma restore of a quarter", "$TAGMA archive restore -c a/owner latest quarter");
  }

  /**
   * Replaces about every hundredth small file, and overwrites 1% of each large file, spread over
   * five places.
   */
  private void changeOnePercent() throws IOException {
    for (int i = 0; i < SMALL_FILES; i += 100) {
      writeSmallFile(i + i / 100 % 8);
    }
    for (int i = 0; i < LARGE_FILES; i++) {
      try (FileChannel file = FileChannel.open(
          folder.resolve("tree/" + i % 4 + "/large-" + i), StandardOpenOption.WRITE)) {
        for (int place = 0; place < 5; place++) {
          file.write(
              ByteBuffer.wrap(fileContent((64 << 20) / 500, i % 2 == 0)), random.nextInt(63 << 20));
        }
      }
    }
  }

  private void writeSmallFile(int index) throws IOException {
    Path directory =
        Files.createDirectories(folder.resolve("tree/" + index % 4 + "/" + index / 256));
    Files.write(
        directory.resolve("small-" + index),
        fileContent(random.nextInt(2 * MEAN_SMALL_FILE_BYTES), index / 4 % 2 == 0));
  }

  /**
   * Returns a file's content: words, which compress, if {@code isText} is set, and otherwise random
   * bytes. Half of the tree's files are of each kind.
   */
  private byte[] fileContent(int length, boolean isText) {
    byte[] bytes = new byte[length];
    random.nextBytes(bytes);
    for (ByteBuffer out = ByteBuffer.wrap(bytes); isText && out.remaining() > 8; ) {
      out.put(words.get(random.nextInt(1 + random.nextInt(words.size()))).getBytes(UTF_8));
    }
    return bytes;
  }

  /**
   * Runs a shell command, and prints its duration, its peak memory and any line that says how much
   * it sent.
   */
  private void measureCommand(String what, String command) {
    String output = sh("sync; /usr/bin/time -o time -f '%e s, %M KiB' " + command
        + " | grep Sent || true; cat time");
    assertThat(output).doesNotContain("Command exited");
    System.out.println("Measured " + what + ": " + output.strip().replace('\n', ' '));
  }
}
