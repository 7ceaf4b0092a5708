package dev.tagma.internal.fs.calls;

import dev.tagma.internal.fs.store.FsContext;
import dev.tagma.internal.fs.store.FsLimits;
import dev.tagma.internal.fs.store.Inode;
import dev.tagma.internal.fs.store.NfsFileHandle;
import dev.tagma.internal.fs.store.NfsStatus;
import dev.tagma.internal.xdr.XdrWriter;

/**
 * The LINK procedure of RFC 1813, which creates a hard link.
 *
 * @param handle the existing file
 * @param where the directory and name of the new link
 */
public record LinkCall(NfsFileHandle handle, DirOpArgs where) implements NfsCall {
  @Override
  public void run(FsContext fs, XdrWriter out) {
    Inode inode = fs.inodes.open(handle);
    Inode directory = where.openDirectoryToAdd(fs);
    NfsStatus.PERM.throwIf(inode.isDirectory());
    NfsStatus.MLINK.throwIf(inode.links >= FsLimits.MAX_HARD_LINKS);

    fs.entries.put(directory, where.name(), inode);
    inode.links++;
    inode.markChanged(fs.now());
    directory.markModified(fs.now());
    inode.writePostOpAttr(out);
    directory.writeWccData(out);
  }

  @Override
  public FootprintBuilder declareFootprint(FootprintBuilder builder) {
    return builder.addFile(handle).addDirectory(where);
  }
}
