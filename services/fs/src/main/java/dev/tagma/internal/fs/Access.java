package dev.tagma.internal.fs;

import dev.tagma.internal.xdr.XdrWriter;

/** ACCESS, by which a client decides whether to open a file. */
record Access(Handle handle, int asked) implements Call {
  private static final int READ = 0x01;
  private static final int LOOKUP = 0x02;
  private static final int MODIFY = 0x04;
  private static final int EXTEND = 0x08;
  private static final int DELETE = 0x10;
  private static final int EXECUTE = 0x20;

  @Override
  public void run(Volume volume, XdrWriter out) {
    Inode node = volume.inodes.open(handle);
    User user = volume.user;
    int granted = user.may(node, User.READ) ? READ : 0;
    if (node.isDirectory()) {
      granted |= user.may(node, User.EXECUTE) ? LOOKUP : 0;
      granted |= user.may(node, User.WRITE | User.EXECUTE) ? MODIFY | EXTEND | DELETE : 0;
    } else {
      granted |= user.may(node, User.EXECUTE) ? EXECUTE : 0;
      granted |= user.may(node, User.WRITE) ? MODIFY | EXTEND : 0;
    }
    // What is written to a pipe or a device does not come here.
    if (volume.isReadOnly() && (node.isDirectory() || node.kind == Kind.FILE)) {
      granted &= ~(MODIFY | EXTEND | DELETE);
    }
    node.writeAfter(out);
    out.int32(granted & asked);
  }
}
