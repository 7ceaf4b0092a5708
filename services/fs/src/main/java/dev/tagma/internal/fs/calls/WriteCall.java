package dev.tagma.internal.fs.calls;

import dev.tagma.internal.fs.store.FsContext;
import dev.tagma.internal.fs.store.FsLimits;
import dev.tagma.internal.fs.store.Inode;
import dev.tagma.internal.fs.store.NfsFileHandle;
import dev.tagma.internal.fs.store.NfsStatus;
import dev.tagma.internal.xdr.ByteSlice;
import dev.tagma.internal.xdr.XdrException;
import dev.tagma.internal.xdr.XdrReader;
import dev.tagma.internal.xdr.XdrWriter;

/**
 * The WRITE and COMMIT procedures of RFC 1813. A write is as durable as any other command once it
 * is answered, so its result always says FILE_SYNC, and the client never has to commit it or send
 * it again.
 */
public record WriteCall(NfsFileHandle handle, long offset, ByteSlice data) implements NfsCall {
  private static final int FILE_SYNC = 2;

  /**
   * The write verifier, which an NFS server changes when it may have lost uncommitted writes. No
   * write is ever uncommitted here, so the verifier is constant.
   */
  private static final long WRITE_VERIFIER = 1;

  public static WriteCall read(XdrReader in) {
    NfsFileHandle handle = NfsFileHandle.read(in);
    long offset = in.unsigned64();
    long count = in.unsigned32();
    // Skips the stability that the client asks for, since every write is FILE_SYNC.
    in.unsignedUpTo(FILE_SYNC);
    ByteSlice data = in.opaqueSlice(FsLimits.MAX_TRANSFER_BYTES);
    XdrException.require(count == data.size(), "a write's count is not the size of its data");
    return new WriteCall(handle, offset, data);
  }

  /**
   * Decodes a COMMIT call, whose arguments have the same form as READ's. Every write is already
   * stable, so the call only returns the file's attributes and the write verifier.
   */
  public static NfsCall readCommit(XdrReader in) {
    ReadCall range = ReadCall.read(in);
    return (fs, out) -> {
      Inode file = fs.inodes.open(range.handle());
      file.requireRegularFile();
      file.writeWccData(out);
      out.int64(WRITE_VERIFIER);
    };
  }

  @Override
  public void run(FsContext fs, XdrWriter out) {
    Inode file = fs.inodes.open(handle);
    file.requireRegularFile();
    fs.user.requireWriteAccess(file);
    if (data.size() > 0) {
      NfsStatus.FBIG.throwIf(offset > FsLimits.MAX_FILE_BYTES - data.size());
      fs.blocks.write(file, offset, data);
      file.markModified(fs.now());
      if (!fs.user.isRoot()) {
        file.clearSetIdBits();
      }
    }
    file.writeWccData(out);
    out.int32(data.size()).int32(FILE_SYNC).int64(WRITE_VERIFIER);
  }

  @Override
  public FootprintBuilder declareFootprint(FootprintBuilder builder) {
    return builder.addFile(handle);
  }
}
