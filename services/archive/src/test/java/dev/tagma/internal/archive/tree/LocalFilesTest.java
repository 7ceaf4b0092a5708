package dev.tagma.internal.archive.tree;

import static java.nio.file.StandardOpenOption.APPEND;
import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;
import static org.assertj.core.api.Assertions.assertThat;

import com.sun.jna.Library;
import com.sun.jna.Native;
import com.sun.jna.Platform;
import dev.tagma.internal.archive.ArchiveTime;
import dev.tagma.internal.archive.owner.ArchiveTestBase;
import dev.tagma.internal.archive.owner.ProviderSet;
import dev.tagma.internal.archive.owner.ScratchSpace;
import dev.tagma.internal.files.FileNode;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.MappedByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.time.Duration;
import java.time.InstantSource;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicLong;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;

/** Tests snapshots of files that change while they are read, have holes, or have ACLs. */
@Tag("long")
class LocalFilesTest extends ArchiveTestBase {
  private static final int SIZE = 2 << 20;

  /** What happens to a file after a part of it has been read. */
  enum FileChange {
    WRITTEN_AT_BOTH_ENDS,
    WRITTEN_AND_GROWN,
    TRUNCATED,
    REPLACED,
    WRITTEN_THROUGH_A_MAP
  }

  /**
   * The C library's call for setting an extended attribute, by which a test gives a file an ACL.
   */
  public interface XattrLibrary extends Library {
    int setxattr(String path, String name, byte[] value, long length, int flags);
  }

  private InstantSource clock = InstantSource.system();

  private interface Action {
    void run() throws IOException;
  }

  @ParameterizedTest
  @EnumSource
  void aFileThatChangesWhileItIsReadIsReadAgain(FileChange change) throws IOException {
    Path file = Files.write(tree.resolve("file"), randomBytes(1, SIZE));
    try (FileChannel channel = FileChannel.open(file, READ, WRITE)) {
      MappedByteBuffer map = channel.map(FileChannel.MapMode.READ_WRITE, 0, SIZE);
      // This makes the pages dirty, so that further writes to them through the map change none of
      // the file's times.
      map.putLong(0, 1).putLong(SIZE - 8, 1);
      AtomicBoolean isFirst = new AtomicBoolean(true);
      SnapshotTaker.Result result = takeWhile(() -> {
        if (isFirst.getAndSet(false)) {
          switch (change) {
            case WRITTEN_AT_BOTH_ENDS -> writeAt(channel, 2, 0, SIZE - 8);
            case WRITTEN_AND_GROWN -> writeAt(channel, 2, 0, SIZE - 8, SIZE);
            case TRUNCATED -> channel.truncate(100);
            case REPLACED ->
              Files.move(
                  Files.write(folder.resolve("new"), randomBytes(2, 1000)),
                  file,
                  StandardCopyOption.ATOMIC_MOVE);
            case WRITTEN_THROUGH_A_MAP -> map.putLong(0, 2).putLong(SIZE - 8, 2);
          }
        }
      });
      assertThat(result.leftOut()).isZero();
      assertThat(result.snapshot().record().bytes()).isEqualTo(Files.size(file));
    }
    assertThat(Files.mismatch(archive.restore("latest").resolve("file"), file)).isEqualTo(-1);
  }

  @ParameterizedTest
  @EnumSource(mode = EnumSource.Mode.EXCLUDE, names = "WRITTEN_THROUGH_A_MAP")
  void aFileThatChangesAfterAQuietHourIsReadAgain(FileChange change) throws IOException {
    clock = InstantSource.offset(clock, Duration.ofHours(1));
    aFileThatChangesWhileItIsReadIsReadAgain(change);
  }

  @Test
  void aFileThatKeepsChangingIsNamedAndLeftOutAndItsChunksAreNotKept() throws IOException {
    Files.writeString(tree.resolve("calm"), "text");
    AtomicLong counter = new AtomicLong();
    try (FileChannel channel =
        FileChannel.open(Files.write(tree.resolve("ledger"), randomBytes(1, 3 * SIZE)), WRITE)) {
      // The file also grows, so that its changed times do not end a read early, and each read sends
      // all of its chunks.
      SnapshotTaker.Result result = takeWhile(
          () -> writeAt(channel, counter.incrementAndGet(), 0, 3 * SIZE - 8, channel.size()));
      assertThat(result.leftOut()).isEqualTo(1);
      assertThat(result.snapshot().record().bytes()).isEqualTo(4);
    }
    assertThat(archive.warnings)
        .singleElement()
        .asString()
        .contains("left out", "ledger: it changed while it was read");
    archive.passDays(32);
    assertThat(shell(archive.restore("latest"), "ls")).isEqualTo("calm\n");
    assertThat(archive.shards(0))
        .filteredOn(shard -> shard.toFile().length() > 100_000)
        .hasSizeLessThan(2);
  }

  @Test
  void aFileThatOnlyGrowsIsKeptAsItWasAtOneMoment() throws IOException {
    Path log = Files.write(tree.resolve("log"), randomBytes(1, SIZE));
    assertThat(takeWhile(() -> Files.writeString(log, "a line\n", APPEND)).leftOut())
        .isZero();
    assertThat(archive.restore("latest").resolve("log")).hasBinaryContent(randomBytes(1, SIZE));
  }

  @Test
  void aFileThatIsRenamedBeforeItIsReadIsReportedAsLeftOut() throws IOException {
    Files.write(tree.resolve("first"), randomBytes(1, SIZE));
    Path later = Files.writeString(tree.resolve("later"), "text");
    SnapshotTaker.Result result = takeWhile(() -> {
      if (Files.exists(later)) {
        Files.move(later, tree.resolve("renamed"));
      }
    });
    assertThat(result.leftOut()).isEqualTo(1);
    assertThat(archive.warnings)
        .singleElement()
        .asString()
        .contains("later: it was moved or deleted");
  }

  @Test
  @Timeout(60)
  void holesAreNotReadAndAreRestoredAsHoles() throws IOException {
    shell(tree, """
        printf a >thin; truncate -s 1T thin; printf z >>thin
        truncate -s 1T hole
        printf a >tail; truncate -s 1099511627777 tail
        for i in 0 1 2 3 4 5 6 7; do printf x | dd of=scattered bs=1 seek=$((i * 100001)) conv=notrunc status=none; done
        """);
    archive.snapshot(tree, 10);
    Path restored = archive.restore("latest");
    String facts =
        "stat -c '%n %s' *; cksum scattered; for f in thin hole tail; do head -c 1M $f | cksum; tail -c 1M $f | cksum; done";
    assertThat(shell(restored, facts)).isEqualTo(shell(tree, facts));
    assertThat(Long.parseLong(shell(restored, "du -sk . | cut -f1").strip())).isLessThan(100);
  }

  @ParameterizedTest
  @CsvSource({"6, 0, 6, 0, 600", "6, 4, 6, 4, 644", "0, 4, 4, 4, 600"})
  void aFileThatHadAnAclIsRestoredWithNoNewRightsForAnyone(
      int user, int group, int mask, int others, String mode) throws IOException {
    Path file = Files.writeString(tree.resolve("file"), "secret");
    ByteBuffer list = ByteBuffer.allocate(44).order(ByteOrder.LITTLE_ENDIAN).putInt(2);
    for (int[] entry : new int[][] {
      {0x01, 6, -1}, {0x02, user, 1234}, {0x04, group, -1}, {0x10, mask, -1}, {0x20, others, -1}
    }) {
      list.putShort((short) entry[0]).putShort((short) entry[1]).putInt(entry[2]);
    }
    assertThat(Native.load(Platform.C_LIBRARY_NAME, XattrLibrary.class)
            .setxattr(file.toString(), "system.posix_acl_access", list.array(), list.capacity(), 0))
        .isZero();
    archive.snapshot(tree, 10);
    assertThat(shell(archive.restore("latest"), "stat -c %a file").strip()).isEqualTo(mode);
  }

  /**
   * Takes a snapshot, and runs the action at each report of progress, which follows every chunk of
   * data and every file.
   */
  private SnapshotTaker.Result takeWhile(Action action) throws IOException {
    ProviderSet providers = archive.newProviderSet();
    FileNode root = LocalFileNode.root(tree, unused -> false, clock);
    try (ScratchSpace scratch = archive.newScratch()) {
      return SnapshotTaker.take(
          providers,
          archive.newCatalog(providers),
          scratch,
          new SnapshotTaker.Options(
              "tree", root, (now, earlier) -> now + 100 * ArchiveTime.DAY, false, false),
          bytes -> {
            try {
              action.run();
            } catch (IOException e) {
              throw new UncheckedIOException(e);
            }
          });
    }
  }

  private static void writeAt(FileChannel file, long value, long... offsets) throws IOException {
    for (long offset : offsets) {
      file.write(ByteBuffer.allocate(Long.BYTES).putLong(0, value), offset);
    }
  }
}
