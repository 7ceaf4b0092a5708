package dev.tagma.internal.fs;

import dev.tagma.internal.xdr.Span;
import dev.tagma.internal.xdr.XdrException;
import dev.tagma.internal.xdr.XdrReader;
import dev.tagma.internal.xdr.XdrWriter;

/**
 * WRITE. Each is as durable as any command, so the client never has to commit it or send it again.
 */
record Write(Handle handle, long offset, Span data) implements Call {
  private static final int FILE_SYNC = 2;

  /** A server changes this when it has lost writes. */
  private static final long VERIFIER = 1;

  static Write read(XdrReader in) {
    Handle handle = Handle.read(in);
    long offset = in.unsigned64();
    long count = in.unsigned32();
    in.upTo(FILE_SYNC);
    Span data = in.span(FsLimits.TRANSFER_BYTES);
    XdrException.require(count == data.size(), "a write's count is not the size of its data");
    return new Write(handle, offset, data);
  }

  /** COMMIT, which has nothing to do. */
  static Call readCommit(XdrReader in) {
    Read range = Read.read(in);
    return (volume, out) -> {
      Inode file = volume.inodes.open(range.handle());
      file.requireFile();
      file.writeBeforeAndAfter(out);
      out.int64(VERIFIER);
    };
  }

  @Override
  public void run(Volume volume, XdrWriter out) {
    Inode file = volume.inodes.open(handle);
    file.requireFile();
    volume.user.requireToWrite(file);
    if (data.size() > 0) {
      Status.FBIG.when(offset > FsLimits.FILE_BYTES - data.size());
      volume.blocks.write(file, offset, data);
      file.markModified(volume.now());
      if (!volume.user.isRoot()) {
        file.dropPrivileges();
      }
    }
    file.writeBeforeAndAfter(out);
    out.int32(data.size()).int32(FILE_SYNC).int64(VERIFIER);
  }

  @Override
  public Reach reach(Reach reach) {
    return reach.node(handle);
  }
}
