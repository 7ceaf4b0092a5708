package dev.tagma.internal.fs;

import static dev.tagma.internal.nfs.testing.NfsCallFailedException.assertFails;
import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.internal.fs.store.FileBlocks;
import dev.tagma.internal.fs.store.FsLimits;
import dev.tagma.internal.nfs.testing.Sattr;
import java.util.Arrays;
import java.util.Random;
import org.junit.jupiter.api.Test;

/** Tests file data: sparse files, truncation, and the sweeping of garbage blocks. */
class FileBlocksTest extends FsTestBase {
  private static final int MANY_BLOCKS = 4 * FileBlocks.MAX_DELETIONS_PER_COMMAND;
  private static final long MANY_BYTES = (long) MANY_BLOCKS * FileBlocks.BLOCK_BYTES;

  @Test
  void aSmallWriteToALargeFileUsesAFewKeys() {
    Bytes file = createFileWithBlocks("f", MANY_BLOCKS);
    nfs.write(file, MANY_BYTES / 2, X);
    assertThat(server.tx.used()).hasSizeLessThan(10);
  }

  @Test
  void aSparseFileStoresOnlyWhatWasWritten() {
    Bytes file = nfs.create(root, "f", 0644);
    nfs.write(file, FsLimits.MAX_FILE_BYTES - 1, X);

    assertThat(nfs.stat(file).size()).isEqualTo(FsLimits.MAX_FILE_BYTES);
    assertThat(nfs.stat(file).used()).isLessThanOrEqualTo(FileBlocks.BLOCK_BYTES);
    assertThat(nfs.read(file, FsLimits.MAX_FILE_BYTES - 3, 10)).isEqualTo(Bytes.utf8("\0\0x"));
    assertThat(nfs.read(file, 0, -1).size()).isEqualTo(FsLimits.MAX_TRANSFER_BYTES);
    assertThat(nfs.read(file, -20, 10)).isEqualTo(Bytes.EMPTY);
    assertFails("EFBIG", () -> nfs.write(file, FsLimits.MAX_FILE_BYTES, X));
    assertFails("EFBIG", () -> nfs.write(file, -1, X));
    assertFails("EFBIG", () -> nfs.setAttributes(file, Sattr.size(-1)));
  }

  @Test
  void aHugeFileIsRemovedAtOnceAndItsBlocksAreSweptLater() {
    Bytes file = createFileWithBlocks("f", MANY_BLOCKS);
    nfs.remove(root, "f");

    assertThat(server.tx.used()).hasSizeLessThan(FileBlocks.MAX_DELETIONS_PER_COMMAND + 20);
    assertFails("ESTALE", () -> nfs.stat(file));
    checkConsistency();
    while (server.sweep()) {
      assertThat(server.tx.used()).hasSizeLessThan(FileBlocks.MAX_DELETIONS_PER_COMMAND + 20);
    }
    assertThat(nfs.usage(root)).containsExactly(0L, 1L);
  }

  @Test
  void truncatedDataDoesNotReappearWhenTheFileGrows() {
    Bytes file = createFileWithBlocks("f", MANY_BLOCKS);
    nfs.setAttributes(file, Sattr.size(1));
    nfs.write(file, MANY_BYTES - 1, X);

    assertThat(server.unfinishedResponses).isPositive();
    assertThat(nfs.read(file, MANY_BYTES - FileBlocks.BLOCK_BYTES, 1))
        .isEqualTo(Bytes.of(new byte[1]));
    assertThat(nfs.usage(root).get(0)).isEqualTo(1L + FileBlocks.BLOCK_BYTES);
  }

  @Test
  void randomWritesTruncationsAndSweepsMatchAnArrayModel() {
    Random random = new Random(1);
    Bytes file = nfs.create(root, "f", 0644);
    byte[] firstBytes = new byte[MANY_BLOCKS];
    for (int step = 0; step < 150; step++) {
      int block = random.nextInt(MANY_BLOCKS);
      switch (random.nextInt(4)) {
        case 0 -> server.sweep();
        case 1 -> {
          nfs.setAttributes(file, Sattr.size((long) block * FileBlocks.BLOCK_BYTES));
          Arrays.fill(firstBytes, block, MANY_BLOCKS, (byte) 0);
        }
        default -> {
          for (int end = Math.min(MANY_BLOCKS, block + random.nextInt(MANY_BLOCKS));
              block < end;
              block++) {
            firstBytes[block] = (byte) (step + 1);
            nfs.write(file, (long) block * FileBlocks.BLOCK_BYTES, Bytes.of(firstBytes, block, 1));
          }
        }
      }
      checkConsistency();
      for (int i = random.nextInt(16); i < MANY_BLOCKS; i += 16) {
        Bytes read = nfs.read(file, (long) i * FileBlocks.BLOCK_BYTES, 1);
        assertThat(read.isEmpty() ? 0 : read.byteAt(0)).isEqualTo(firstBytes[i]);
      }
    }
    assertThat(server.unfinishedResponses).isPositive();
  }
}
