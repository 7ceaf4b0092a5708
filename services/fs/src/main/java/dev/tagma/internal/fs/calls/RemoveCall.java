package dev.tagma.internal.fs.calls;

import dev.tagma.internal.fs.store.DirectoryEntries;
import dev.tagma.internal.fs.store.FsContext;
import dev.tagma.internal.fs.store.Inode;
import dev.tagma.internal.fs.store.NfsStatus;
import dev.tagma.internal.xdr.XdrWriter;

/**
 * The REMOVE and RMDIR procedures of RFC 1813, which remove a name from a directory.
 *
 * @param isDirectory true for RMDIR, and false for REMOVE
 */
public record RemoveCall(DirOpArgs where, boolean isDirectory) implements NfsCall {
  @Override
  public void run(FsContext fs, XdrWriter out) {
    Inode directory = where.openDirectory(fs);
    Inode inode = where.getInode(fs);
    if (where.isDotOrDotDot()) {
      NfsStatus.ISDIR.throwUnless(isDirectory);
      throw (where.name().equals(DirectoryEntries.SELF) ? NfsStatus.INVAL : NfsStatus.NOTEMPTY)
          .exception();
    }
    fs.user.requireRemovable(directory, inode, isDirectory);
    NfsStatus.NOTEMPTY.throwIf(isDirectory && !fs.entries.isEmpty(inode));

    fs.entries.remove(directory, where.name());
    fs.unlink(directory, inode);
    directory.markModified(fs.now());
    directory.writeWccData(out);
  }

  @Override
  public FootprintBuilder declareFootprint(FootprintBuilder builder) {
    return isDirectory ? builder.addEverything() : builder.addDirectoryAndGroup(where);
  }
}
