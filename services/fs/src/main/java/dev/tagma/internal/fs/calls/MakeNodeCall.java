package dev.tagma.internal.fs.calls;

import dev.tagma.Bytes;
import dev.tagma.internal.fs.store.FsContext;
import dev.tagma.internal.fs.store.FsLimits;
import dev.tagma.internal.fs.store.Inode;
import dev.tagma.internal.fs.store.InodeKind;
import dev.tagma.internal.fs.store.NfsFileHandle;
import dev.tagma.internal.fs.store.NfsStatus;
import dev.tagma.internal.xdr.ByteSlice;
import dev.tagma.internal.xdr.XdrReader;
import dev.tagma.internal.xdr.XdrWriter;
import java.util.stream.IntStream;

/**
 * A call that creates a file of any kind: the MKDIR, SYMLINK and MKNOD procedures of RFC 1813.
 * CREATE also uses it when the name is not in use yet.
 *
 * @param where the directory and name of the new file
 * @param target the target of a symbolic link, and otherwise empty
 * @param device the major and minor number of a device, and otherwise 0
 */
public record MakeNodeCall(
    DirOpArgs where, InodeKind kind, NewAttributes attributes, Bytes target, long device)
    implements NfsCall {
  static MakeNodeCall of(DirOpArgs where, InodeKind kind, NewAttributes attributes) {
    return new MakeNodeCall(where, kind, attributes, Bytes.EMPTY, 0);
  }

  public static MakeNodeCall readMkdir(XdrReader in) {
    return of(DirOpArgs.read(in), InodeKind.DIRECTORY, NewAttributes.read(in));
  }

  public static MakeNodeCall readSymlink(XdrReader in) {
    return new MakeNodeCall(
        DirOpArgs.read(in), InodeKind.SYMLINK, NewAttributes.read(in), in.opaque(), 0);
  }

  /**
   * Decodes a MKNOD call. For any type but a device, a socket or a FIFO, it returns a call that
   * fails with {@code NFS3ERR_BADTYPE}.
   */
  public static NfsCall readMknod(XdrReader in) {
    DirOpArgs where = DirOpArgs.read(in);
    InodeKind kind = InodeKind.withCode(in.int32()).orElse(InodeKind.FILE);
    if (kind.isDevice() || kind == InodeKind.SOCKET || kind == InodeKind.FIFO) {
      return new MakeNodeCall(
          where, kind, NewAttributes.read(in), Bytes.EMPTY, kind.isDevice() ? in.int64() : 0);
    }
    return (fs, out) -> {
      throw NfsStatus.BADTYPE.exception();
    };
  }

  @Override
  public void run(FsContext fs, XdrWriter out) {
    writeResult(fs, createInode(fs), out);
  }

  @Override
  public FootprintBuilder declareFootprint(FootprintBuilder builder) {
    return kind == InodeKind.DIRECTORY
        ? builder.addDirectory(where).addNewDirectory()
        : builder.addDirectoryAndGroup(where);
  }

  /**
   * Checks the arguments and the user's permissions, and then creates the inode and its directory
   * entry. A new directory joins the inode group that the call's id selects, and any other file
   * joins the inode group of its directory.
   */
  Inode createInode(FsContext fs) {
    if (kind == InodeKind.SYMLINK) {
      NfsStatus.NAMETOOLONG.throwIf(target.size() > FsLimits.MAX_LINK_TARGET_BYTES);
      NfsStatus.INVAL.throwIf(target.isEmpty()
          || IntStream.range(0, target.size()).anyMatch(i -> target.byteAt(i) == 0));
    }
    Inode directory = where.openDirectoryToAdd(fs);
    NfsStatus.PERM.throwIf(kind.isDevice() && !fs.user.isRoot());
    attributes.requireValid();

    Inode inode = fs.inodes.create(
        kind == InodeKind.DIRECTORY ? fs.callId.newDirectoryGroup() : directory.id.group(), kind);
    inode.links++;
    inode.device = device;
    inode.uid = fs.user.uid();
    inode.gid = directory.hasModeBits(Inode.SET_GID) ? directory.gid : fs.user.gid();
    inode.mode = kind == InodeKind.SYMLINK ? 0777 : kind == InodeKind.DIRECTORY ? 0700 : 0600;
    inode.markModified(fs.now());
    inode.atime = inode.mtime;
    attributes.initialise(fs, inode);
    if (kind == InodeKind.DIRECTORY) {
      inode.mode =
          (inode.mode & ~(Inode.SET_UID | Inode.SET_GID)) | (directory.mode & Inode.SET_GID);
      inode.parent = directory.id;
      directory.links++;
    } else if (kind == InodeKind.SYMLINK) {
      fs.blocks.write(inode, 0, ByteSlice.of(target));
    }
    fs.entries.put(directory, where.name(), inode);
    directory.markModified(fs.now());
    return inode;
  }

  /**
   * Writes the result that CREATE, MKDIR, SYMLINK and MKNOD share: the file's handle and
   * attributes, and the directory's {@code wcc_data}.
   */
  void writeResult(FsContext fs, Inode inode, XdrWriter out) {
    inode.writePostOpAttr(out.bool(true).opaque(NfsFileHandle.of(inode).bytes()));
    fs.inodes.open(where.directory()).writeWccData(out);
  }
}
