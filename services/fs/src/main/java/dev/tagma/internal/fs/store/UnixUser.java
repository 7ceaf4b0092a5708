package dev.tagma.internal.fs.store;

import dev.tagma.internal.xdr.XdrReader;
import dev.tagma.internal.xdr.XdrWriter;
import java.util.List;

/**
 * The Unix user who makes a call, with the permission checks for that user. The ids are those that
 * the NFS client states, and nothing verifies them.
 *
 * @param groups the user's supplementary groups
 */
public record UnixUser(int uid, int gid, List<Integer> groups) {
  public static final UnixUser NOBODY = new UnixUser(65_534, 65_534, List.of());

  public static final int READ = 4;
  public static final int WRITE = 2;
  public static final int EXECUTE = 1;

  private static final int MAX_GROUPS = 16;

  /**
   * Reads the uid, the gid and the supplementary groups, which are the last three fields of
   * {@code authsys_parms} in RFC 5531.
   */
  public static UnixUser read(XdrReader in) {
    return new UnixUser(in.int32(), in.int32(), in.list(MAX_GROUPS, XdrReader::int32));
  }

  public void writeTo(XdrWriter out) {
    out.int32(uid).int32(gid).int32(groups.size());
    groups.forEach(out::int32);
  }

  public boolean isRoot() {
    return uid == 0;
  }

  /** Returns whether this user owns the file or is root. */
  public boolean isOwnerOrRoot(Inode inode) {
    return isRoot() || uid == inode.uid;
  }

  /** Returns whether this user is a member of the group or is root. */
  public boolean isMemberOrRoot(int group) {
    return isRoot() || gid == group || groups.contains(group);
  }

  /**
   * Returns whether the file's mode gives this user all the given rights, which are a combination
   * of {@code READ}, {@code WRITE} and {@code EXECUTE}. Root has every right, except to execute a
   * file that has no execute bit.
   */
  public boolean hasPermission(Inode inode, int rights) {
    if (isRoot()) {
      return (rights & EXECUTE) == 0 || inode.isDirectory() || (inode.mode & 0111) != 0;
    }
    int shift = uid == inode.uid ? 6 : isMemberOrRoot(inode.gid) ? 3 : 0;
    return inode.hasModeBits(rights << shift);
  }

  public void requirePermission(Inode inode, int rights) {
    NfsStatus.ACCES.throwUnless(hasPermission(inode, rights));
  }

  /**
   * Fails the call unless this user may write to the file. The file's owner always may, as section
   * 4.4 of RFC 1813 advises: an open file must stay usable when its mode changes, and an NFS server
   * cannot tell which files are open.
   */
  public void requireWriteAccess(Inode file) {
    NfsStatus.ACCES.throwUnless(isOwnerOrRoot(file) || hasPermission(file, WRITE));
  }

  /**
   * Fails the call unless this user may read the file. The file's owner always may, because an open
   * file must stay usable when its mode changes. Execute permission is also enough, because a
   * client must read a program in order to run it.
   */
  public void requireReadAccess(Inode file) {
    NfsStatus.ACCES.throwUnless(
        isOwnerOrRoot(file) || hasPermission(file, READ) || hasPermission(file, EXECUTE));
  }

  /**
   * Fails the call unless this user may remove a file's name from a directory, and the file is a
   * directory exactly if {@code expectsDirectory} is true. In a sticky directory, only root and the
   * owners of the file and of the directory may remove a name.
   */
  public void requireRemovable(Inode directory, Inode inode, boolean expectsDirectory) {
    requirePermission(directory, WRITE);
    NfsStatus.PERM.throwIf(
        directory.hasModeBits(Inode.STICKY) && !isOwnerOrRoot(directory) && !isOwnerOrRoot(inode));
    (expectsDirectory ? NfsStatus.NOTDIR : NfsStatus.ISDIR)
        .throwUnless(inode.isDirectory() == expectsDirectory);
  }
}
