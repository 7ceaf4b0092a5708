package dev.tagma.internal.fs.calls;

import dev.tagma.Bytes;
import dev.tagma.internal.fs.store.DirectoryEntries;
import dev.tagma.internal.fs.store.FsContext;
import dev.tagma.internal.fs.store.FsLimits;
import dev.tagma.internal.fs.store.Inode;
import dev.tagma.internal.fs.store.NfsFileHandle;
import dev.tagma.internal.fs.store.NfsStatus;
import dev.tagma.internal.fs.store.UnixUser;
import dev.tagma.internal.xdr.XdrReader;
import java.util.Optional;
import java.util.stream.IntStream;

/**
 * A directory's handle and a name in that directory: {@code diropargs3} in RFC 1813. A valid name
 * consists of any bytes except "/" and NUL.
 */
public record DirOpArgs(NfsFileHandle directory, Bytes name) {
  public static DirOpArgs read(XdrReader in) {
    return new DirOpArgs(NfsFileHandle.read(in), in.opaque());
  }

  /**
   * Returns the directory's inode. The call fails unless the handle refers to a directory that the
   * user may search.
   */
  Inode openDirectory(FsContext fs) {
    Inode inode = fs.inodes.open(directory);
    NfsStatus.NOTDIR.throwUnless(inode.isDirectory());
    fs.user.requirePermission(inode, UnixUser.EXECUTE);
    return inode;
  }

  /**
   * Returns the inode that the name refers to, or empty if the directory has no such name. The call
   * fails if the name is not valid.
   */
  Optional<Inode> findInode(FsContext fs) {
    Inode inode = openDirectory(fs);
    NfsStatus.NAMETOOLONG.throwIf(name.size() > FsLimits.MAX_NAME_BYTES);
    // Section 3.2 of RFC 1813 specifies NFS3ERR_ACCES for a name that the server cannot support.
    NfsStatus.ACCES.throwIf(name.isEmpty()
        || IntStream.range(0, name.size())
            .anyMatch(i -> name.byteAt(i) == '/' || name.byteAt(i) == 0));
    return fs.entries.lookUp(inode, name);
  }

  /**
   * Returns the inode that the name refers to. The call fails with {@code NFS3ERR_NOENT} if the
   * directory has no such name.
   */
  Inode getInode(FsContext fs) {
    return findInode(fs).orElseThrow(NfsStatus.NOENT::exception);
  }

  /**
   * Returns the directory's inode, in order to add the name to it. The call fails if the name
   * exists already, or if the user may not write to the directory.
   */
  Inode openDirectoryToAdd(FsContext fs) {
    NfsStatus.EXIST.throwIf(findInode(fs).isPresent());
    Inode inode = openDirectory(fs);
    fs.user.requirePermission(inode, UnixUser.WRITE);
    return inode;
  }

  boolean isDotOrDotDot() {
    return name.equals(DirectoryEntries.SELF) || name.equals(DirectoryEntries.PARENT);
  }
}
