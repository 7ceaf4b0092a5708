package dev.tagma.internal.fs;

import dev.tagma.Bytes;
import dev.tagma.internal.nfs.MemoryServer;
import dev.tagma.internal.nfs.testing.NfsClient;
import org.junit.jupiter.api.AfterEach;

/** A new file system in memory, which must be consistent when the test ends. */
abstract class FsTestBase {
  static final Bytes X = Bytes.utf8("x");

  final MemoryServer server = new MemoryServer();
  final NfsClient nfs = new NfsClient(server, 0);
  final Bytes root = nfs.mount("/");

  @AfterEach
  void check() {
    Fsck.check(server.tx);
  }

  /** Makes a file with a byte in each of so many blocks. */
  Bytes fileOfBlocks(String name, int blocks) {
    Bytes file = nfs.create(root, name, 0644);
    for (long block = 0; block < blocks; block++) {
      nfs.write(file, block * Blocks.BLOCK_BYTES, X);
    }
    return file;
  }
}
