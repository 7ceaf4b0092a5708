package dev.tagma.internal.fs.calls;

import dev.tagma.Bytes;
import dev.tagma.internal.fs.store.FsContext;
import dev.tagma.internal.fs.store.FsLimits;
import dev.tagma.internal.fs.store.Inode;
import dev.tagma.internal.fs.store.NfsFileHandle;
import dev.tagma.internal.xdr.XdrReader;
import dev.tagma.internal.xdr.XdrWriter;

/**
 * The READ procedure of RFC 1813. It does not update the file's atime, so it changes nothing and
 * can be a query. Section 8.2.1 of the PBFT paper makes the same choice for BFS.
 */
public record ReadCall(NfsFileHandle handle, long offset, int count) implements NfsCall {
  public static ReadCall read(XdrReader in) {
    return new ReadCall(NfsFileHandle.read(in), in.unsigned64(), (int)
        Math.min(in.unsigned32(), FsLimits.MAX_TRANSFER_BYTES));
  }

  @Override
  public void run(FsContext fs, XdrWriter out) {
    Inode file = fs.inodes.open(handle);
    file.requireRegularFile();
    fs.user.requireReadAccess(file);
    Bytes data = fs.blocks.read(file, offset, count);
    file.writePostOpAttr(out);
    out.int32(data.size()).bool(data.size() >= file.size - offset).opaque(data);
  }

  @Override
  public int resultBytes() {
    return SMALL_RESULT_BYTES + count;
  }
}
