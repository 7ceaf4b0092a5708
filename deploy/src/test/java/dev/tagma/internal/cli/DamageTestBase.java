package dev.tagma.internal.cli;

import dev.tagma.Bytes;
import dev.tagma.internal.util.Folders;
import dev.tagma.kv.KvClient;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Comparator;
import java.util.Random;

/** A test that fills the cluster {@code c}, and damages its files. */
abstract class DamageTestBase extends ShellTestBase {
  static final Bytes VALUE = Bytes.of(new byte[10_000]);

  int written;

  void write(int count) {
    try (KvClient kv = KvClient.connect(folder.resolve("c/client"))) {
      for (int i = 0; i < count; i++) {
        byte[] value = VALUE.toByteArray();
        new Random(written).nextBytes(value);
        kv.put(Bytes.utf8("key " + written++), Bytes.of(value)).join();
      }
    }
  }

  Path largest(String directory, String suffix) throws IOException {
    return Folders.list(folder.resolve(directory)).stream()
        .filter(file -> file.toString().endsWith(suffix))
        .max(Comparator.comparingLong(file -> file.toFile().length()))
        .orElseThrow();
  }

  static void garble(Path file) throws IOException {
    byte[] bytes = Files.readAllBytes(file);
    Arrays.fill(bytes, bytes.length / 2, bytes.length / 2 + 30_000, (byte) 7);
    Files.write(file, bytes);
  }
}
