package dev.tagma.internal.fs.calls;

import dev.tagma.internal.fs.store.FsContext;
import dev.tagma.internal.fs.store.Inode;
import dev.tagma.internal.fs.store.InodeKind;
import dev.tagma.internal.fs.store.NfsFileHandle;
import dev.tagma.internal.fs.store.UnixUser;
import dev.tagma.internal.xdr.XdrWriter;

/**
 * The ACCESS procedure of RFC 1813, which tells a client what the user may do with a file. A client
 * uses it to decide whether to allow an {@code open}.
 *
 * @param requested the {@code ACCESS3_*} bits that the client asks about
 */
public record AccessCall(NfsFileHandle handle, int requested) implements NfsCall {
  private static final int READ = 0x01;
  private static final int LOOKUP = 0x02;
  private static final int MODIFY = 0x04;
  private static final int EXTEND = 0x08;
  private static final int DELETE = 0x10;
  private static final int EXECUTE = 0x20;

  @Override
  public void run(FsContext fs, XdrWriter out) {
    Inode inode = fs.inodes.open(handle);
    UnixUser user = fs.user;
    int granted = user.hasPermission(inode, UnixUser.READ) ? READ : 0;
    if (inode.isDirectory()) {
      granted |= user.hasPermission(inode, UnixUser.EXECUTE) ? LOOKUP : 0;
      granted |= user.hasPermission(inode, UnixUser.WRITE | UnixUser.EXECUTE)
          ? MODIFY | EXTEND | DELETE
          : 0;
    } else {
      granted |= user.hasPermission(inode, UnixUser.EXECUTE) ? EXECUTE : 0;
      granted |= user.hasPermission(inode, UnixUser.WRITE) ? MODIFY | EXTEND : 0;
    }
    // A read-only Tagma client cannot change files or directories. Pipes and devices stay writable,
    // because the data written to them never reaches the file system.
    if (fs.isReadOnly() && (inode.isDirectory() || inode.kind == InodeKind.FILE)) {
      granted &= ~(MODIFY | EXTEND | DELETE);
    }
    inode.writePostOpAttr(out);
    out.int32(granted & requested);
  }
}
