package dev.tagma.internal.fs.calls;

import dev.tagma.Bytes;
import dev.tagma.internal.fs.store.FsContext;
import dev.tagma.internal.fs.store.Inode;
import dev.tagma.internal.fs.store.InodeId;
import dev.tagma.internal.fs.store.NfsFileHandle;
import dev.tagma.internal.fs.store.NfsStatus;
import dev.tagma.internal.xdr.XdrReader;
import dev.tagma.internal.xdr.XdrWriter;

/**
 * The MNT procedure of the MOUNT protocol (RFC 1813), which returns the file handle for a path. The
 * path may name the root or any other directory. Symbolic links in it are not followed.
 */
public record MountCall(Bytes path) implements NfsCall {
  private static final int MAX_PATH_BYTES = 1024;
  private static final int AUTH_SYS = 1;

  public static MountCall read(XdrReader in) {
    return new MountCall(in.opaque(MAX_PATH_BYTES));
  }

  @Override
  public void run(FsContext fs, XdrWriter out) {
    Inode inode = fs.inodes.get(InodeId.ROOT);
    int start = 0;
    for (int end = 0; end <= path.size(); end++) {
      if (end == path.size() || path.byteAt(end) == '/') {
        if (end > start) {
          inode = new DirOpArgs(NfsFileHandle.of(inode), path.slice(start, end)).getInode(fs);
        }
        start = end + 1;
      }
    }
    NfsStatus.NOTDIR.throwUnless(inode.isDirectory());
    out.opaque(NfsFileHandle.of(inode).bytes()).int32(1).int32(AUTH_SYS);
  }
}
