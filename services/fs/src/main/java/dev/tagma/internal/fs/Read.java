package dev.tagma.internal.fs;

import dev.tagma.Bytes;
import dev.tagma.internal.xdr.XdrReader;
import dev.tagma.internal.xdr.XdrWriter;

/** READ. It leaves the time of access alone, which is what lets it be a query. */
record Read(Handle handle, long offset, int count) implements Call {
  static Read read(XdrReader in) {
    return new Read(
        Handle.read(in), in.unsigned64(), (int) Math.min(in.unsigned32(), FsLimits.TRANSFER_BYTES));
  }

  @Override
  public void run(Volume volume, XdrWriter out) {
    Inode file = volume.inodes.open(handle);
    file.requireFile();
    volume.user.requireToRead(file);
    Bytes data = volume.blocks.read(file, offset, count);
    file.writeAfter(out);
    out.int32(data.size()).bool(data.size() >= file.size - offset).opaque(data);
  }

  @Override
  public int resultBytes() {
    return SMALL_RESULT_BYTES + count;
  }
}
