package dev.tagma.internal.archive.tree;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;

/**
 * Narrows the mode of a file that has a POSIX ACL, which a snapshot does not keep. Such a mode's
 * group bits are the ACL's mask, and without the ACL they would be the rights of the file's group.
 */
final class AccessList {
  // As in Linux's posix_acl_xattr.h: a version, and then entries of a tag, rights and an id.
  private static final String ATTRIBUTE = "system.posix_acl_access";
  private static final int HEADER_BYTES = 4;
  private static final int ENTRY_BYTES = 8;
  private static final int NAMED_USER = 0x02;
  private static final int OWNING_GROUP = 0x04;
  private static final int NAMED_GROUP = 0x08;

  private AccessList() {}

  /** Returns a mode that gives nobody a right which the file's ACL withholds. */
  static int narrow(RawPath path, int mode) throws IOException {
    ByteBuffer list =
        ByteBuffer.wrap(Posix.attribute(path, ATTRIBUTE)).order(ByteOrder.LITTLE_ENDIAN);
    int mask = mode >> 3 & 7;
    int group = mask;
    int others = mode & 7;
    for (int at = HEADER_BYTES; at + ENTRY_BYTES <= list.limit(); at += ENTRY_BYTES) {
      int tag = list.getShort(at);
      int rights = list.getShort(at + Short.BYTES) & mask;
      // A named user counts as the group or as others once the ACL is gone.
      group &= tag == OWNING_GROUP || tag == NAMED_USER ? rights : 7;
      others &= tag == NAMED_USER || tag == NAMED_GROUP ? rights : 7;
    }
    return (mode & ~077) | group << 3 | others;
  }
}
