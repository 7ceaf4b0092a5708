package dev.tagma.internal.state;

import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.Bytes;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.stage.Halt;
import dev.tagma.internal.util.Folders;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class RocksStoreTest {
  private static final Bytes KEY = Bytes.utf8("key");

  @TempDir
  Path folder;

  @Test
  void aDamagedBlockIsNeverTakenForAMissingKey() throws IOException {
    try (RocksStore store = new RocksStore(folder)) {
      Writes writes = new Writes();
      writes.put(KEY, KeyFolder.random(200));
      store.write(List.of(writes));
    }
    new RocksStore(folder).close();
    Path table = Folders.list(folder).stream()
        .filter(file -> file.toString().endsWith(".sst"))
        .findFirst()
        .orElseThrow();
    byte[] bytes = Files.readAllBytes(table);
    bytes[50] ^= 1;
    Files.write(table, bytes);

    try (RocksStore store = new RocksStore(folder)) {
      assertThatThrownBy(() -> store.get(KEY)).isInstanceOf(Halt.class);
      assertThatThrownBy(() -> store.getAll(List.of(KEY))).isInstanceOf(Halt.class);
      assertThatThrownBy(() -> store.reader().ceiling(KEY, KEY)).isInstanceOf(Halt.class);
    }
  }
}
