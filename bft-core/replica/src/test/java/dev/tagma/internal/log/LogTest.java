package dev.tagma.internal.log;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.Bytes;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.disk.Disk;
import dev.tagma.internal.disk.FileDisk;
import dev.tagma.internal.error.FatalException;
import dev.tagma.internal.folder.Folders;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Assumptions;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Tests the log on real files, with the kinds of damage that disks and operators cause. */
class LogTest {
  private static final Digest OWNER = Digest.of(Bytes.utf8("owner"));
  private static final Log.Settings SYNC = new Log.Settings(OWNER, Durability.SYNC, "boot", 100);

  @TempDir
  Path folder;

  private Disk disk;

  @BeforeEach
  void create() throws IOException {
    disk = new FileDisk(folder);
    Log.create(disk, OWNER, 77);
  }

  @Test
  void recordsAreReplayedInOrderAcrossSegments() throws IOException {
    List<String> written = write(10);

    assertThat(replay(SYNC)).isEqualTo(written);
    assertThat(segments()).hasSizeGreaterThan(2);
  }

  @Test
  void aLongLogHoldsFewDescriptorsAndAllOfItCanBeRead() throws IOException {
    List<String> written = write(12 * Log.OPEN_SEGMENTS);
    assertThat(segments()).hasSizeGreaterThan(2 * Log.OPEN_SEGMENTS);

    try (Log log = open(SYNC)) {
      for (int i = 0; i < Log.OPEN_SEGMENTS; i++) {
        log.append(List.of(new byte[SYNC.segmentBytes()]));
      }

      assertThat(log.read(0)).asString(UTF_8).isEqualTo(written.get(0));
      assertThat(openSegments()).isEqualTo(Log.OPEN_SEGMENTS);
    }
    assertThat(openSegments()).isZero();
    assertThat(replay(SYNC)).startsWith(written.toArray(String[]::new));
  }

  @Test
  void aTailTornAtAnyByteIsCutAndWrittenOver() throws IOException {
    List<String> synced = write(1);
    Path segment = segments().get(0);
    int syncedSize;
    int wholeSize;
    try (Log log = open(SYNC)) {
      syncedSize = LogFileFormat.HEADER_BYTES + (int) log.end();
      log.append(List.of("unsynced".getBytes(UTF_8)));
      wholeSize = LogFileFormat.HEADER_BYTES + (int) log.end();
    }
    byte[] whole = Files.readAllBytes(segment);
    assertThat(whole).hasSizeGreaterThan(wholeSize);

    for (int size = syncedSize; size < wholeSize; size++) {
      // The rest of the record is either missing from the file, or still the padding.
      byte[] padded = whole.clone();
      Arrays.fill(padded, size, wholeSize, whole[wholeSize]);
      for (byte[] torn : List.of(Arrays.copyOf(whole, size), padded)) {
        Files.write(segment, torn);
        assertThat(replay(SYNC)).isEqualTo(synced);
        assertThat(segment).hasSize(syncedSize);
      }
    }
  }

  @Test
  void smallAppendsSeldomGrowTheFileAndAmongLargeOnesThereIsNoPadding() throws IOException {
    Path segment = segments().get(0);
    try (Log log = open(new Log.Settings(OWNER, Durability.SYNC, "boot", Log.SEGMENT_BYTES))) {
      Set<Long> sizes = new HashSet<>();
      for (int i = 0; i < 1_000; i++) {
        log.append(List.of(new byte[1_000]));
        sizes.add(Files.size(segment));
      }
      assertThat(sizes).hasSize(2);

      for (int i = 0; i < 20; i++) {
        log.append(List.of(new byte[Log.MAX_PADDED_APPEND_BYTES]));
        log.append(List.of(new byte[1]));
      }
      assertThat(segment).hasSize(LogFileFormat.HEADER_BYTES + log.end());
    }
  }

  @Test
  void aFullSegmentHasNoPadding() throws IOException {
    write(10);
    List<Path> files = segments();
    for (int i = 1; i < files.size(); i++) {
      assertThat(files.get(i - 1))
          .hasSize(LogFileFormat.HEADER_BYTES + start(files.get(i)) - start(files.get(i - 1)));
    }
  }

  /** A disk that has lost the write of a synced record leaves the padding in its place. */
  @Test
  void paddingInThePlaceOfASyncedRecordIsDamage() throws IOException {
    Path segment = segments().get(0);
    byte[] beforeSecond;
    try (Log log = open(SYNC)) {
      log.append(List.of(new byte[5]));
      log.sync();
      beforeSecond = Files.readAllBytes(segment);
      log.append(List.of(new byte[5]));
      log.sync();
    }
    assertThat(segment).hasSize(beforeSecond.length);
    Files.write(segment, beforeSecond);

    assertThatThrownBy(() -> replay(SYNC)).hasMessageContaining("is damaged");
  }

  @Test
  void damageToAnySyncedByteBeforePaddingIsReported() throws IOException {
    List<String> written = write(2);
    Path segment = segments().get(0);
    int end = LogFileFormat.HEADER_BYTES + 2 * Log.storedSize(written.get(0).getBytes(UTF_8));
    assertThat(Files.size(segment)).isGreaterThan(end);

    for (int at = 0; at < end; at++) {
      flipBit(segment, at);
      assertThatThrownBy(() -> replay(SYNC)).hasMessageContaining("it must not vote again");
      flipBit(segment, at);
    }
    flipBit(segment, end);
    assertThat(replay(SYNC)).isEqualTo(written);
  }

  @Test
  void aBadUnsyncedRecordIsATornTailEvenIfGoodRecordsFollow() throws IOException {
    try (Log log = open(SYNC)) {
      log.append(List.of(new byte[5], new byte[5]));
    }

    flipBit(segments().get(0), LogFileFormat.HEADER_BYTES + 1);

    assertThat(replay(SYNC)).isEmpty();
  }

  @Test
  void damageToAnySyncedByteIsReportedAndNothingIsCut() throws IOException {
    List<String> written = write(6);
    List<Path> files = new ArrayList<>(segments());
    files.add(folder.resolve(LogManifest.FILE));

    for (Path file : files) {
      for (int at = 0; at < Files.size(file); at++) {
        flipBit(file, at);
        assertThatThrownBy(() -> replay(SYNC))
            .as("%s at %s", file, at)
            .isInstanceOf(FatalException.class)
            .hasMessageContaining("it must not vote again");
        flipBit(file, at);
      }
    }
    assertThat(replay(SYNC)).isEqualTo(written);
  }

  @Test
  void aLaterRecordsHeaderRevealsDamageWithoutTheSyncedFile() throws IOException {
    write(2);
    Files.delete(folder.resolve("synced"));

    flipBit(segments().get(0), LogFileFormat.HEADER_BYTES + 1);

    assertThatThrownBy(() -> replay(SYNC))
        .hasMessageContaining("is damaged, in 0000000000000000000.log at byte 8");
  }

  @Test
  void damageToAReplayedRecordIsNotTakenForATornTail() throws IOException {
    write(1);
    Files.delete(folder.resolve("synced"));
    assertThat(replay(SYNC)).hasSize(1);

    flipBit(segments().get(0), LogFileFormat.HEADER_BYTES + 1);

    assertThatThrownBy(() -> replay(SYNC)).hasMessageContaining("is damaged");
  }

  @Test
  void aSyncedTailThatHasVanishedIsReported() throws IOException {
    write(2);

    Files.write(segments().get(0), LogFileFormat.header().toArray());

    assertThatThrownBy(() -> replay(SYNC)).hasMessageContaining("is damaged");
  }

  @Test
  void anotherFormatIsRefusedAndNotTakenForDamage() throws IOException {
    write(1);
    byte[] bytes = Files.readAllBytes(folder.resolve(LogManifest.FILE));
    bytes[LogFileFormat.HEADER_BYTES - 1] = 2;
    int end = bytes.length - Long.BYTES;
    Files.write(
        folder.resolve(LogManifest.FILE),
        ByteBuffer.wrap(bytes).putLong(end, LogFileFormat.checksum(bytes, end)).array());
    assertThatThrownBy(() -> replay(SYNC))
        .isNotInstanceOf(Log.LogLostException.class)
        .hasMessageContaining("has format 2, and this release reads 1");
  }

  @Test
  void anyMissingFileIsReported() throws IOException {
    write(10);
    List<Path> files = new ArrayList<>(segments());
    files.add(folder.resolve(LogManifest.FILE));

    for (Path file : files) {
      Path aside = Files.move(file, folder.resolve("aside"));
      assertThatThrownBy(() -> replay(SYNC))
          .isInstanceOf(FatalException.class)
          .hasMessageContaining("is missing");
      Files.move(aside, file);
    }
  }

  @Test
  void anOlderManifestCannotHideSegments() throws IOException {
    byte[] old = Files.readAllBytes(folder.resolve(LogManifest.FILE));
    write(10);

    Files.write(folder.resolve(LogManifest.FILE), old);

    assertThatThrownBy(() -> replay(SYNC)).hasMessageContaining("is older than");
  }

  @Test
  void anotherReplicasLogIsRefused() {
    assertThatThrownBy(
            () -> replay(new Log.Settings(Digest.of(Bytes.EMPTY), Durability.SYNC, "boot", 100)))
        .hasMessageContaining("belongs to another replica");
  }

  @Test
  void droppingKeepsEveryRecordFromTheAddressOn() throws IOException {
    List<String> written = write(10);
    List<Long> addresses = new ArrayList<>();
    try (Log log = Log.open(disk, SYNC, (address, record) -> addresses.add(address))) {
      log.dropBefore(addresses.get(7));

      assertThat(log.holds(addresses.get(0))).isFalse();
      assertThat(log.read(addresses.get(7))).asString(UTF_8).isEqualTo(written.get(7));
    }
    assertThat(replay(SYNC))
        .hasSizeLessThan(10)
        .endsWith(written.get(7), written.get(8), written.get(9));
  }

  @Test
  void withoutSyncsTheLogSurvivesACrashOrACleanStopButNotAReboot() throws IOException {
    Log.Settings os = new Log.Settings(OWNER, Durability.OS, "boot", 100);
    Log.Settings rebooted = new Log.Settings(OWNER, Durability.SYNC, "next boot", 100);
    try (Log log = open(os)) {
      log.append(List.of("a".getBytes(UTF_8)));
      log.sync();
    }

    assertThatThrownBy(() -> replay(rebooted)).hasMessageContaining("the machine restarted");
    assertThat(replay(os)).containsExactly("a");
    try (Log log = open(os)) {
      log.markCleanStop();
    }
    assertThat(replay(rebooted)).containsExactly("a");
  }

  private List<String> write(int count) throws IOException {
    List<String> records =
        IntStream.range(0, count).mapToObj(i -> "record number " + i).toList();
    try (Log log = open(SYNC)) {
      for (String record : records) {
        log.append(List.of(record.getBytes(UTF_8)));
        log.sync();
      }
    }
    return records;
  }

  private Log open(Log.Settings settings) throws IOException {
    return Log.open(disk, settings, (address, record) -> {});
  }

  private List<String> replay(Log.Settings settings) throws IOException {
    List<String> records = new ArrayList<>();
    Log.open(disk, settings, (address, record) -> records.add(new String(record, UTF_8)))
        .close();
    return records;
  }

  private List<Path> segments() throws IOException {
    return Folders.list(folder).stream()
        .filter(file -> file.toString().endsWith(".log"))
        .toList();
  }

  /** Returns how many of the log's segment files this process has open. */
  private int openSegments() throws IOException {
    Path descriptors = Path.of("/proc/self/fd");
    Assumptions.assumeTrue(Files.isDirectory(descriptors), "this test needs Linux");
    int open = 0;
    for (Path descriptor : Folders.list(descriptors)) {
      try {
        Path file = Files.readSymbolicLink(descriptor);
        open += file.startsWith(folder.toRealPath()) && file.toString().endsWith(".log") ? 1 : 0;
      } catch (NoSuchFileException closedMeanwhile) {
        // The descriptor was closed after it was listed, as the listing's own descriptor always is.
      }
    }
    return open;
  }

  private static long start(Path segment) {
    return LogSegment.startOf(String.valueOf(segment.getFileName())).orElseThrow();
  }

  private static void flipBit(Path file, int at) throws IOException {
    byte[] bytes = Files.readAllBytes(file);
    bytes[at] ^= 0x10;
    Files.write(file, bytes);
  }
}
