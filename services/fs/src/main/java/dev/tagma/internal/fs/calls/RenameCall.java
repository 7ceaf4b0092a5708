package dev.tagma.internal.fs.calls;

import dev.tagma.internal.fs.store.FsContext;
import dev.tagma.internal.fs.store.FsLimits;
import dev.tagma.internal.fs.store.Inode;
import dev.tagma.internal.fs.store.InodeId;
import dev.tagma.internal.fs.store.NfsStatus;
import dev.tagma.internal.fs.store.UnixUser;
import dev.tagma.internal.xdr.XdrWriter;
import java.util.Optional;

/**
 * The RENAME procedure of RFC 1813, which atomically moves a file to a new name, and replaces any
 * file that had that name.
 */
public record RenameCall(DirOpArgs from, DirOpArgs to) implements NfsCall {
  @Override
  public void run(FsContext fs, XdrWriter out) {
    Inode source = from.openDirectory(fs);
    Inode destination = to.openDirectory(fs);
    NfsStatus.INVAL.throwIf(from.isDotOrDotDot() || to.isDotOrDotDot());
    Inode inode = from.getInode(fs);
    Optional<Inode> replaced = to.findInode(fs);
    // If both names refer to the same file, POSIX requires that the call succeeds and both names
    // stay.
    if (replaced.filter(other -> other.id.equals(inode.id)).isEmpty()) {
      requireAllowed(fs, source, destination, inode, replaced);
      fs.entries.remove(source, from.name());
      fs.entries.put(destination, to.name(), inode);
      replaced.ifPresent(other -> fs.unlink(destination, other));
      if (inode.isDirectory()) {
        source.links--;
        destination.links++;
        inode.parent = destination.id;
      }
      inode.markChanged(fs.now());
      source.markModified(fs.now());
      destination.markModified(fs.now());
    }
    source.writeWccData(out);
    destination.writeWccData(out);
  }

  @Override
  public FootprintBuilder declareFootprint(FootprintBuilder builder) {
    return builder.addDirectoryAndGroup(from).addDirectoryAndGroup(to);
  }

  /**
   * Fails the call if the rename would move a directory into itself, would replace a file of the
   * wrong kind or a directory that is not empty, or is not permitted to the user.
   */
  private static void requireAllowed(
      FsContext fs, Inode source, Inode destination, Inode inode, Optional<Inode> replaced) {
    boolean changesDirectory = !source.id.equals(destination.id);
    NfsStatus.INVAL.throwIf(changesDirectory && isSelfOrAncestor(fs, inode, destination));
    NfsStatus.NOTEMPTY.throwIf(changesDirectory
        && replaced.filter(other -> isSelfOrAncestor(fs, other, source)).isPresent());
    UnixUser user = fs.user;
    user.requireRemovable(source, inode, inode.isDirectory());
    user.requirePermission(destination, UnixUser.WRITE);
    replaced.ifPresent(other -> user.requireRemovable(destination, other, inode.isDirectory()));
    if (inode.isDirectory()) {
      // Moving a directory to another parent changes its ".." entry, which needs write permission
      // on the directory.
      NfsStatus.ACCES.throwIf(changesDirectory && !user.hasPermission(inode, UnixUser.WRITE));
      NfsStatus.NOTEMPTY.throwUnless(replaced.map(fs.entries::isEmpty).orElse(true));
    }
  }

  /** Returns whether {@code inode} is {@code directory} itself or one of its ancestors. */
  private static boolean isSelfOrAncestor(FsContext fs, Inode inode, Inode directory) {
    if (!inode.isDirectory()) {
      return false;
    }
    InodeId ancestor = directory.id;
    for (int depth = 0; !ancestor.equals(inode.id) && !ancestor.equals(InodeId.ROOT); depth++) {
      NfsStatus.NAMETOOLONG.throwIf(depth == FsLimits.MAX_RENAME_DEPTH);
      ancestor = fs.inodes.get(ancestor).parent;
    }
    return ancestor.equals(inode.id);
  }
}
