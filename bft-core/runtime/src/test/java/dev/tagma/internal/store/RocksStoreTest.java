package dev.tagma.internal.store;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.Bytes;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.error.FatalException;
import dev.tagma.internal.folder.Folders;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.rocksdb.ColumnFamilyDescriptor;
import org.rocksdb.PerfLevel;
import org.rocksdb.RocksDB;
import org.rocksdb.RocksDBException;

class RocksStoreTest {
  @Test
  void aScanStepsOverNoDeletedKeyBeyondItsEnd(@TempDir Path empty) throws RocksDBException {
    try (RocksDB db = RocksDB.open(empty.toString())) {
      for (int i = 0; i < 1_000; i++) {
        db.delete(Bytes.utf8("a%03d".formatted(i)).toByteArray());
      }
      db.setPerfLevel(PerfLevel.ENABLE_COUNT);
      db.getPerfContext().reset();

      try (RocksReader reader = new RocksReader(
          db,
          new StoreCache(CacheSizes.byDefault()),
          false,
          failure -> new FatalException("unread"),
          closed -> true)) {
        assertThat(reader.scan(Bytes.utf8("a00"), Bytes.EMPTY).hasNext()).isFalse();
      }

      assertThat(db.getPerfContext().getInternalDeleteSkippedCount()).isEqualTo(10);
    }
  }

  private static final Bytes KEY = Bytes.utf8("key");

  @TempDir
  Path folder;

  @Test
  void aDamagedBlockIsNeverMistakenForAMissingKey() throws IOException {
    try (RocksStore store = new RocksStore(folder)) {
      Writes writes = new Writes();
      writes.put(KEY, KeyFolder.random(200));
      store.write(List.of(writes));
    }
    new RocksStore(folder).close();
    Path table = firstTable();
    byte[] bytes = Files.readAllBytes(table);
    bytes[50] ^= 1;
    Files.write(table, bytes);

    try (RocksStore store = new RocksStore(folder)) {
      assertThatThrownBy(() -> store.get(KEY)).isInstanceOf(FatalException.class);
      assertThatThrownBy(() -> store.reader().get(KEY)).isInstanceOf(FatalException.class);
      assertThatThrownBy(() -> store.reader().first(KEY, Keyspace.successor(KEY)))
          .isInstanceOf(FatalException.class);
      assertThatThrownBy(() -> store.pin().scan(Bytes.EMPTY, 1 << 20, (key, value) -> true))
          .isInstanceOf(StateDamageException.class);
    }
  }

  @Test
  void aDamagedCopyReturnsKeysFromIntactTablesAndNothingIfItCannotBeOpened() throws IOException {
    Bytes other = Bytes.utf8("other");
    for (Bytes key : List.of(KEY, other)) {
      try (RocksStore store = new RocksStore(folder)) {
        Writes writes = new Writes();
        writes.put(key, key);
        store.write(List.of(writes));
      }
    }
    new RocksStore(folder).close();
    Files.writeString(firstTable(), "garbage");
    assertThatThrownBy(() -> new RocksStore(folder)).isInstanceOf(StateDamageException.class);

    try (DamagedRocksCopy copy = new DamagedRocksCopy(folder)) {
      assertThat(copy.get(KEY)).isEmpty();
      assertThat(copy.get(other)).contains(other);
    }
    Files.writeString(folder.resolve("CURRENT"), "garbage");
    try (DamagedRocksCopy copy = new DamagedRocksCopy(folder)) {
      assertThat(copy.get(other)).isEmpty();
    }
  }

  @Test
  void anExtraColumnFamilyIsDamage() throws RocksDBException {
    new RocksStore(folder).close();
    try (RocksDB db = RocksDB.open(folder.toString())) {
      db.createColumnFamily(new ColumnFamilyDescriptor(KEY.toByteArray())).close();
    }

    assertThatThrownBy(() -> new RocksStore(folder)).isInstanceOf(StateDamageException.class);
  }

  @Test
  void aClosedStoreLeavesNothingToReplay() throws IOException {
    Writes writes = new Writes();
    writes.put(KEY, KEY);
    RocksStore store = new RocksStore(folder);
    store.write(List.of(writes));

    store.close();
    store.close();

    assertThat(Folders.list(folder))
        .filteredOn(file -> file.toString().endsWith(".log"))
        .allSatisfy(file -> assertThat(file).isEmptyFile());
    try (RocksStore again = new RocksStore(folder)) {
      assertThat(again.get(KEY)).contains(KEY);
    }
  }

  @Test
  void deletedValuesLeaveTheDiskOnceNoPinHoldsThemEvenIfAReaderIsIdle()
      throws IOException, InterruptedException {
    Bytes value = KeyFolder.random(1 << 20);
    Writes puts = largeValues(Optional.of(value));
    puts.put(KEY, KEY);
    try (RocksStore store = new RocksStore(folder)) {
      store.write(List.of(puts));
    }
    try (RocksStore store = new RocksStore(folder)) {
      OrderedStore.Reader idle = store.reader();
      assertThat(idle.scan(KEY, KEY)).hasNext();
      try (OrderedStore.Pinned before = store.pin()) {
        store.write(List.of(largeValues(Optional.empty())));
        assertThat(before.get(Bytes.utf8("large 7"))).contains(value);
        assertThat(folderBytes()).isGreaterThan(SpaceReclaimer.MIN_DELETED_BYTES);
      }

      awaitCompaction();
      assertThat(folderBytes()).isLessThan(1 << 20);
      assertThat(idle.scan(Bytes.EMPTY, Bytes.EMPTY))
          .toIterable()
          .containsExactly(Map.entry(KEY, KEY));
    }
  }

  @Test
  void deletesThatAnEarlierProcessMadeAreCompactedAtTheStart() throws Exception {
    try (RocksStore store = new RocksStore(folder)) {
      store.write(List.of(largeValues(Optional.of(KeyFolder.random(1 << 20)))));
    }
    try (RocksStore store = new RocksStore(folder)) {
      store.pin();
      store.write(List.of(largeValues(Optional.empty())));
    }
    assertThat(folderBytes()).isGreaterThan(SpaceReclaimer.MIN_DELETED_BYTES);

    try (RocksStore store = new RocksStore(folder)) {
      store.compactIfFilesNeedIt();
      awaitCompaction();
      assertThat(folderBytes()).isLessThan(1 << 20);
    }
  }

  @Test
  void tablesWithUndividedIndexesAreRewrittenOnce() throws Exception {
    try (RocksDB db = RocksDB.open(folder.toString())) {
      for (StoreWrite write :
          largeValues(Optional.of(KeyFolder.random(1 << 20))).toList()) {
        db.put(write.key().toByteArray(), write.value().toByteArray());
      }
      db.compactRange();
    }
    List<Path> tables = new ArrayList<>(List.of(firstTable()));

    for (int start = 0; start < 2; start++) {
      try (RocksStore store = new RocksStore(folder)) {
        store.compactIfFilesNeedIt();
        awaitCompaction();
      }
      tables.add(firstTable());
    }

    assertThat(tables.get(1)).isNotEqualTo(tables.get(0)).isEqualTo(tables.get(2));
  }

  private static Writes largeValues(Optional<Bytes> value) {
    Writes writes = new Writes();
    IntStream.range(0, 40).forEach(i -> writes.set(Bytes.utf8("large " + i), value));
    return writes;
  }

  private static void awaitCompaction() throws InterruptedException {
    for (Thread thread : Thread.getAllStackTraces().keySet()) {
      if (thread.getName().equals("compact")) {
        thread.join();
      }
    }
  }

  private long folderBytes() throws IOException {
    return Folders.list(folder).stream()
        .mapToLong(file -> file.toFile().length())
        .sum();
  }

  private Path firstTable() throws IOException {
    return Folders.list(folder).stream()
        .filter(file -> file.toString().endsWith(".sst"))
        .findFirst()
        .orElseThrow();
  }
}
