package dev.tagma.internal.fs.calls;

import dev.tagma.internal.fs.store.FsContext;
import dev.tagma.internal.fs.store.Inode;
import dev.tagma.internal.fs.store.InodeKind;
import dev.tagma.internal.fs.store.NfsStatus;
import dev.tagma.internal.fs.store.UnixUser;
import dev.tagma.internal.xdr.XdrReader;
import dev.tagma.internal.xdr.XdrWriter;
import java.util.Optional;

/**
 * The CREATE procedure of RFC 1813, which creates a regular file in one of three modes: UNCHECKED,
 * GUARDED or EXCLUSIVE.
 *
 * @param newFile the file to create if the name is not in use
 * @param acceptsExisting whether an existing regular file with the name is accepted, as in the mode
 *     UNCHECKED
 * @param verifier in the mode EXCLUSIVE, the client's unique value, by which a repetition of this
 *     creation is recognised and succeeds again
 */
public record CreateCall(MakeNodeCall newFile, boolean acceptsExisting, Optional<Long> verifier)
    implements NfsCall {
  private static final int UNCHECKED = 0;
  private static final int EXCLUSIVE = 2;

  public static CreateCall read(XdrReader in) {
    DirOpArgs where = DirOpArgs.read(in);
    int createMode = in.unsignedUpTo(EXCLUSIVE);
    return createMode == EXCLUSIVE
        ? new CreateCall(
            MakeNodeCall.of(where, InodeKind.FILE, NewAttributes.NONE),
            false,
            Optional.of(in.int64()))
        : new CreateCall(
            MakeNodeCall.of(where, InodeKind.FILE, NewAttributes.read(in)),
            createMode == UNCHECKED,
            Optional.empty());
  }

  @Override
  public void run(FsContext fs, XdrWriter out) {
    Inode inode = newFile.where().findInode(fs).orElse(null);
    if (inode == null) {
      inode = newFile.createInode(fs);
      inode.createVerifier = verifier;
    } else if (acceptsExisting && inode.kind == InodeKind.FILE) {
      // The call opens an existing file, so only the size attribute applies. Truncating requires
      // write permission from the file's mode, even for the file's owner.
      Optional<Long> size = newFile.attributes().size();
      NfsStatus.ACCES.throwIf(size.isPresent() && !fs.user.hasPermission(inode, UnixUser.WRITE));
      NewAttributes.ofSize(size).applyTo(fs, inode);
    } else {
      NfsStatus.EXIST.throwUnless(verifier.isPresent()
          && verifier.equals(inode.createVerifier)
          && inode.uid == fs.user.uid());
    }
    newFile.writeResult(fs, inode, out);
  }

  @Override
  public FootprintBuilder declareFootprint(FootprintBuilder builder) {
    return newFile.declareFootprint(builder);
  }
}
