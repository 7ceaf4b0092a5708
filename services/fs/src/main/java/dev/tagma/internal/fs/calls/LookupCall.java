package dev.tagma.internal.fs.calls;

import dev.tagma.internal.fs.store.FsContext;
import dev.tagma.internal.fs.store.Inode;
import dev.tagma.internal.fs.store.NfsFileHandle;
import dev.tagma.internal.xdr.XdrWriter;

/**
 * The LOOKUP procedure of RFC 1813, which returns the handle and attributes of the file that has a
 * given name in a directory.
 */
public record LookupCall(DirOpArgs where) implements NfsCall {
  @Override
  public void run(FsContext fs, XdrWriter out) {
    Inode inode = where.getInode(fs);
    inode.writePostOpAttr(out.opaque(NfsFileHandle.of(inode).bytes()));
    where.openDirectory(fs).writePostOpAttr(out);
  }
}
