package dev.tagma.internal.archive.owner;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.SplittableRandom;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.io.TempDir;

/**
 * The base of tests that need an empty source folder, and an archive of three providers of which
 * any two restore the data.
 */
public abstract class ArchiveTestBase {
  @TempDir
  protected Path folder;

  protected TestArchive archive;
  protected Path tree;

  @BeforeEach
  void makeArchive() throws IOException {
    archive = new TestArchive(folder, 3, 2);
    tree = Files.createDirectory(folder.resolve("tree"));
  }

  protected static byte[] randomBytes(long seed, int length) {
    byte[] bytes = new byte[length];
    new SplittableRandom(seed).nextBytes(bytes);
    return bytes;
  }

  protected static String shell(Path in, String script) throws IOException {
    Process process = new ProcessBuilder("sh", "-ec", script)
        .directory(in.toFile())
        .redirectErrorStream(true)
        .start();
    String output = new String(process.getInputStream().readAllBytes(), ISO_8859_1);
    assertThat(process.onExit().join().exitValue()).as(output).isZero();
    return output;
  }

  /**
   * Describes everything that a restore must preserve of a tree, as {@code find} and {@code cksum}
   * see it.
   */
  protected static String describeTree(Path root) throws IOException {
    return shell(root, """
        export LC_ALL=C
        find . \\( -type d -printf '%p d %m %U %G %T@\\0' \\) -o -printf '%p %y %m %U %G %T@ %s %n %l\\0' | sort -z
        find . -type f -print0 | sort -z | xargs -0r cksum
        """);
  }

  protected static void corruptLastByte(Path file) throws IOException {
    byte[] bytes = Files.readAllBytes(file);
    bytes[bytes.length - 1] ^= 1;
    Files.write(file, bytes);
  }
}
