package dev.tagma.internal.fs;

import static dev.tagma.internal.nfs.testing.NfsError.assertFails;
import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.internal.nfs.testing.Sattr;
import java.util.Arrays;
import java.util.Random;
import org.junit.jupiter.api.Test;

class DataTest extends FsTestBase {
  private static final int MANY = 4 * Blocks.DELETIONS_PER_COMMAND;
  private static final long MANY_BYTES = (long) MANY * Blocks.BLOCK_BYTES;

  @Test
  void aSmallWriteToALargeFileUsesAFewKeys() {
    Bytes file = fileOfBlocks("f", MANY);
    nfs.write(file, MANY_BYTES / 2, X);
    assertThat(server.tx.used()).hasSizeLessThan(10);
  }

  @Test
  void aSparseFileStoresOnlyWhatWasWritten() {
    Bytes file = nfs.create(root, "f", 0644);
    nfs.write(file, FsLimits.FILE_BYTES - 1, X);

    assertThat(nfs.stat(file).size()).isEqualTo(FsLimits.FILE_BYTES);
    assertThat(nfs.stat(file).used()).isLessThanOrEqualTo(Blocks.BLOCK_BYTES);
    assertThat(nfs.read(file, FsLimits.FILE_BYTES - 3, 10)).isEqualTo(Bytes.utf8("\0\0x"));
    assertThat(nfs.read(file, 0, -1).size()).isEqualTo(FsLimits.TRANSFER_BYTES);
    assertThat(nfs.read(file, -20, 10)).isEqualTo(Bytes.EMPTY);
    assertFails("EFBIG", () -> nfs.write(file, FsLimits.FILE_BYTES, X));
    assertFails("EFBIG", () -> nfs.write(file, -1, X));
    assertFails("EFBIG", () -> nfs.set(file, Sattr.size(-1)));
  }

  @Test
  void aHugeFileGoesAtOnceAndItsBlocksByAndBy() {
    Bytes file = fileOfBlocks("f", MANY);
    nfs.remove(root, "f");

    assertThat(server.tx.used()).hasSizeLessThan(Blocks.DELETIONS_PER_COMMAND + 20);
    assertFails("ESTALE", () -> nfs.stat(file));
    check();
    while (server.sweep()) {
      assertThat(server.tx.used()).hasSizeLessThan(Blocks.DELETIONS_PER_COMMAND + 20);
    }
    assertThat(nfs.usage(root)).containsExactly(0L, 1L);
  }

  @Test
  void whatWasCutOffNeverComesBack() {
    Bytes file = fileOfBlocks("f", MANY);
    nfs.set(file, Sattr.size(1));
    nfs.write(file, MANY_BYTES - 1, X);

    assertThat(server.unfinished).isPositive();
    assertThat(nfs.read(file, MANY_BYTES - Blocks.BLOCK_BYTES, 1)).isEqualTo(Bytes.of(new byte[1]));
    assertThat(nfs.usage(root).get(0)).isEqualTo(1L + Blocks.BLOCK_BYTES);
  }

  @Test
  void writesCutsAndSweepsInAnyOrderGiveWhatAnArrayWould() {
    Random random = new Random(1);
    Bytes file = nfs.create(root, "f", 0644);
    byte[] firstBytes = new byte[MANY];
    for (int step = 0; step < 150; step++) {
      int block = random.nextInt(MANY);
      switch (random.nextInt(4)) {
        case 0 -> server.sweep();
        case 1 -> {
          nfs.set(file, Sattr.size((long) block * Blocks.BLOCK_BYTES));
          Arrays.fill(firstBytes, block, MANY, (byte) 0);
        }
        default -> {
          for (int end = Math.min(MANY, block + random.nextInt(MANY)); block < end; block++) {
            firstBytes[block] = (byte) (step + 1);
            nfs.write(file, (long) block * Blocks.BLOCK_BYTES, Bytes.of(firstBytes, block, 1));
          }
        }
      }
      check();
      for (int i = random.nextInt(16); i < MANY; i += 16) {
        Bytes read = nfs.read(file, (long) i * Blocks.BLOCK_BYTES, 1);
        assertThat(read.isEmpty() ? 0 : read.byteAt(0)).isEqualTo(firstBytes[i]);
      }
    }
    assertThat(server.unfinished).isPositive();
  }
}
