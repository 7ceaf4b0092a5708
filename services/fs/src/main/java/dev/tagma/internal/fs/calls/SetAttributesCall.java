package dev.tagma.internal.fs.calls;

import dev.tagma.internal.fs.store.FsContext;
import dev.tagma.internal.fs.store.Inode;
import dev.tagma.internal.fs.store.NfsFileHandle;
import dev.tagma.internal.fs.store.NfsStatus;
import dev.tagma.internal.fs.store.NfsTime;
import dev.tagma.internal.xdr.XdrReader;
import dev.tagma.internal.xdr.XdrWriter;
import java.util.Optional;

/**
 * The SETATTR procedure of RFC 1813, which changes a file's attributes.
 *
 * @param guard if present, the ctime that the file must still have. With any other ctime the call
 *     fails with {@code NFS3ERR_NOT_SYNC}
 */
public record SetAttributesCall(
    NfsFileHandle handle, NewAttributes attributes, Optional<NfsTime> guard) implements NfsCall {
  public static SetAttributesCall read(XdrReader in) {
    return new SetAttributesCall(
        NfsFileHandle.read(in), NewAttributes.read(in), in.optional(NfsTime::read));
  }

  @Override
  public void run(FsContext fs, XdrWriter out) {
    Inode inode = fs.inodes.open(handle);
    NfsStatus.NOT_SYNC.throwUnless(guard.orElse(inode.ctime).equals(inode.ctime));
    attributes.applyTo(fs, inode);
    inode.writeWccData(out);
  }

  @Override
  public FootprintBuilder declareFootprint(FootprintBuilder builder) {
    return builder.addFile(handle);
  }
}
