package dev.tagma.internal.fs;

import dev.tagma.internal.xdr.XdrReader;
import dev.tagma.internal.xdr.XdrWriter;
import java.util.List;

/** Who makes a call, by the NFS client's own word, and what that user may do. */
public record User(int uid, int gid, List<Integer> groups) {
  public static final User NOBODY = new User(65_534, 65_534, List.of());

  static final int READ = 4;
  static final int WRITE = 2;
  static final int EXECUTE = 1;

  private static final int GROUPS = 16;

  /** Reads the last three fields of {@code authsys_parms}. */
  public static User read(XdrReader in) {
    return new User(in.int32(), in.int32(), in.list(GROUPS, XdrReader::int32));
  }

  void writeTo(XdrWriter out) {
    out.int32(uid).int32(gid).int32(groups.size());
    groups.forEach(out::int32);
  }

  boolean isRoot() {
    return uid == 0;
  }

  /** Returns whether it has an owner's rights. */
  boolean owns(Inode node) {
    return isRoot() || uid == node.uid;
  }

  /** Returns whether it has a member's rights. */
  boolean isIn(int group) {
    return isRoot() || gid == group || groups.contains(group);
  }

  boolean may(Inode node, int rights) {
    if (isRoot()) {
      return (rights & EXECUTE) == 0 || node.isDirectory() || (node.mode & 0111) != 0;
    }
    int shift = uid == node.uid ? 6 : isIn(node.gid) ? 3 : 0;
    return node.has(rights << shift);
  }

  void require(Inode node, int rights) {
    Status.ACCES.unless(may(node, rights));
  }

  /**
   * A server cannot tell which files are open, and an open file stays usable when its mode changes.
   * So its owner may always use it, as section 4.4 of the RFC advises.
   */
  void requireToWrite(Inode file) {
    Status.ACCES.unless(owns(file) || may(file, WRITE));
  }

  /** The same holds for reading, and a client must read a program to run it. */
  void requireToRead(Inode file) {
    Status.ACCES.unless(owns(file) || may(file, READ) || may(file, EXECUTE));
  }

  /**
   * Checks that it may take a node's name out of a directory, and that the node is of the kind that
   * it expects.
   */
  void requireToRemove(Inode directory, Inode node, boolean expectsDirectory) {
    require(directory, WRITE);
    Status.PERM.when(directory.has(Inode.STICKY) && !owns(directory) && !owns(node));
    (expectsDirectory ? Status.NOTDIR : Status.ISDIR)
        .unless(node.isDirectory() == expectsDirectory);
  }
}
