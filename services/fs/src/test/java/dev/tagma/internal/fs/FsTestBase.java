package dev.tagma.internal.fs;

import dev.tagma.Bytes;
import dev.tagma.internal.fs.store.FileBlocks;
import dev.tagma.internal.nfs.InMemoryNfsServer;
import dev.tagma.internal.nfs.testing.NfsClient;
import org.junit.jupiter.api.AfterEach;

/**
 * The base class of tests that use a new in-memory file system. After each test, it checks that the
 * file system's state is consistent.
 */
public abstract class FsTestBase {
  public static final Bytes X = Bytes.utf8("x");

  public final InMemoryNfsServer server = new InMemoryNfsServer();
  public final NfsClient nfs = new NfsClient(server, 0);
  public final Bytes root = nfs.mount("/");

  @AfterEach
  void checkConsistency() {
    Fsck.check(server.tx);
  }

  /**
   * Creates a file in the root directory, and writes one byte to each of its first {@code blocks}
   * blocks.
   */
  public Bytes createFileWithBlocks(String name, int blocks) {
    Bytes file = nfs.create(root, name, 0644);
    for (long block = 0; block < blocks; block++) {
      nfs.write(file, block * FileBlocks.BLOCK_BYTES, X);
    }
    return file;
  }
}
