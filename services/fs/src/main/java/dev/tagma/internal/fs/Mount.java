package dev.tagma.internal.fs;

import dev.tagma.Bytes;
import dev.tagma.internal.xdr.XdrReader;
import dev.tagma.internal.xdr.XdrWriter;

/** MNT, of the root or any directory. It follows no symbolic link. */
record Mount(Bytes path) implements Call {
  private static final int PATH_BYTES = 1024;
  private static final int AUTH_SYS = 1;

  static Mount read(XdrReader in) {
    return new Mount(in.opaque(PATH_BYTES));
  }

  @Override
  public void run(Volume volume, XdrWriter out) {
    Inode node = volume.inodes.get(NodeId.ROOT);
    int start = 0;
    for (int end = 0; end <= path.size(); end++) {
      if (end == path.size() || path.byteAt(end) == '/') {
        if (end > start) {
          node = new Place(Handle.of(node), path.slice(start, end)).get(volume);
        }
        start = end + 1;
      }
    }
    Status.NOTDIR.unless(node.isDirectory());
    out.opaque(Handle.of(node).bytes()).int32(1).int32(AUTH_SYS);
  }
}
