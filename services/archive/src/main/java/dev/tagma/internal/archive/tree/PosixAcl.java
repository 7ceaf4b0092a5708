package dev.tagma.internal.archive.tree;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;

/**
 * Narrows the mode of a file that has a POSIX ACL, because a snapshot does not keep ACLs. The group
 * bits of such a mode are the ACL's mask. Restored without the ACL, they would become the rights of
 * the file's group, which may have had fewer.
 */
final class PosixAcl {
  // The attribute's layout is in Linux's posix_acl_xattr.h: a version, and then entries that each
  // have a tag, rights and an id.
  private static final String ATTRIBUTE = "system.posix_acl_access";
  private static final int HEADER_BYTES = 4;
  private static final int ENTRY_BYTES = 8;
  private static final int NAMED_USER = 0x02;
  private static final int OWNING_GROUP = 0x04;
  private static final int NAMED_GROUP = 0x08;

  private PosixAcl() {}

  /**
   * Returns a mode that gives nobody a right which the file's ACL withholds. A file without an ACL
   * keeps its mode.
   */
  static int narrowMode(RawPath path, int mode) throws IOException {
    ByteBuffer list =
        ByteBuffer.wrap(Posix.extendedAttribute(path, ATTRIBUTE)).order(ByteOrder.LITTLE_ENDIAN);
    int mask = mode >> 3 & 7;
    int group = mask;
    int others = mode & 7;
    for (int at = HEADER_BYTES; at + ENTRY_BYTES <= list.limit(); at += ENTRY_BYTES) {
      int tag = list.getShort(at);
      int rights = list.getShort(at + Short.BYTES) & mask;
      // Without the ACL, a named user gets the group's or others' rights, and a member of a named
      // group may get others' rights. So those must not exceed the entry's.
      group &= tag == OWNING_GROUP || tag == NAMED_USER ? rights : 7;
      others &= tag == NAMED_USER || tag == NAMED_GROUP ? rights : 7;
    }
    return (mode & ~077) | group << 3 | others;
  }
}
