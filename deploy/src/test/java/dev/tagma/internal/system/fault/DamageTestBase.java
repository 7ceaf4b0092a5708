package dev.tagma.internal.system.fault;

import dev.tagma.Bytes;
import dev.tagma.internal.folder.Folders;
import dev.tagma.internal.system.fixture.ShellTestBase;
import dev.tagma.kv.KvClient;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Comparator;
import java.util.Random;

/** The base class of tests that fill the cluster {@code c} with keys, and then damage its files. */
abstract class DamageTestBase extends ShellTestBase {
  static final Bytes VALUE = Bytes.of(new byte[10_000]);

  /** How many keys have been written. They are named {@code key 0}, {@code key 1} and so on. */
  int keysWritten;

  /** Writes {@code count} more keys, each with the value that {@link #valueOf} gives. */
  void writeKeys(int count) {
    try (KvClient kv = KvClient.connect(folder.resolve("c/client"))) {
      for (int i = 0; i < count; i++) {
        kv.put(Bytes.utf8("key " + keysWritten), valueOf(keysWritten)).join();
        keysWritten++;
      }
    }
  }

  /**
   * Returns the pseudo-random value of the key with the given number, which has the size of
   * {@link #VALUE}.
   */
  static Bytes valueOf(int key) {
    byte[] value = VALUE.toByteArray();
    new Random(key).nextBytes(value);
    return Bytes.of(value);
  }

  Path largestFile(String directory, String suffix) throws IOException {
    return Folders.list(folder.resolve(directory)).stream()
        .filter(file -> file.toString().endsWith(suffix))
        .max(Comparator.comparingLong(file -> file.toFile().length()))
        .orElseThrow();
  }

  /** Overwrites 30,000 bytes of a file, starting at its middle. */
  static void garble(Path file) throws IOException {
    byte[] bytes = Files.readAllBytes(file);
    Arrays.fill(bytes, bytes.length / 2, bytes.length / 2 + 30_000, (byte) 7);
    Files.write(file, bytes);
  }
}
