package dev.tagma.internal.fs.store;

import dev.tagma.Bytes;
import dev.tagma.internal.xdr.XdrReader;
import dev.tagma.internal.xdr.XdrWriter;

/**
 * An NFS file handle ({@code nfs_fh3} in RFC 1813) as a client sent it, so it may be invalid. A
 * valid handle has 20 bytes: the format's version, an inode number, and that inode's generation.
 */
public record NfsFileHandle(Bytes bytes) {
  static final int BYTES = 20;

  private static final int VERSION = 1;
  /** The longest handle that RFC 1813 allows, {@code NFS3_FHSIZE}. */
  private static final int MAX_BYTES = 64;

  public static NfsFileHandle read(XdrReader in) {
    return new NfsFileHandle(in.opaque(MAX_BYTES));
  }

  public static NfsFileHandle of(Inode inode) {
    return new NfsFileHandle(new XdrWriter()
        .int32(VERSION)
        .int64(inode.id.number())
        .int64(inode.generation)
        .toBytes());
  }

  /**
   * Returns the inode number in this handle, without checking the generation. The call fails with
   * {@code NFS3ERR_BADHANDLE} if the handle is malformed.
   */
  public InodeId inodeId() {
    XdrReader in = new XdrReader(bytes);
    NfsStatus.BADHANDLE.throwUnless(bytes.size() == BYTES && in.int32() == VERSION);
    return new InodeId(in.int64());
  }
}
