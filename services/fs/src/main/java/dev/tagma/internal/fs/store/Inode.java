package dev.tagma.internal.fs.store;

import dev.tagma.Bytes;
import dev.tagma.internal.xdr.XdrReader;
import dev.tagma.internal.xdr.XdrWriter;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * The attributes of one file of any kind, such as a regular file, a directory or a device. A call
 * changes this object in place, and {@link InodeCache} writes it to the state when the call ends.
 */
public final class Inode {
  public static final int SET_UID = 04000;
  public static final int SET_GID = 02000;
  static final int STICKY = 01000;
  static final int GROUP_EXECUTES = 00010;
  public static final int MODE_BITS = 07777;

  /** The encoded size of {@code fattr3}, the file attributes of RFC 1813. */
  public static final int ATTRIBUTE_BYTES = 84;

  /**
   * The size that every directory reports. It is not 0, because some programs assume that a
   * directory of size 0 is empty.
   */
  private static final int DIRECTORY_BYTES = 4096;

  private static final long FILE_SYSTEM_ID = 1;

  /**
   * The attributes from before the current call, which a client compares with its cached copy:
   * {@code wcc_attr} in RFC 1813.
   */
  private record PreOpAttributes(long size, NfsTime mtime, NfsTime ctime) {}

  public final InodeId id;
  public final InodeKind kind;

  /**
   * A random number that is part of the file's handle. It makes a handle stale if the handle comes
   * from another cluster, or names a file that was lost when a backup file was restored, even if
   * the inode number is in use again.
   */
  public final long generation;

  public int mode;
  public int uid;
  public int gid;

  /**
   * The number of hard links, which is the number of the file's names. A directory also counts its
   * own "." and the ".." of each subdirectory.
   */
  public long links;

  public long size;

  /**
   * The total bytes in the file's stored blocks, including garbage blocks that have not been swept
   * yet.
   */
  public long storedBytes;

  /**
   * For a device file, the major number in the high 32 bits and the minor number in the low 32
   * bits.
   */
  public long device;

  public NfsTime atime = NfsTime.ZERO;
  public NfsTime mtime = NfsTime.ZERO;
  public NfsTime ctime = NfsTime.ZERO;

  /** For a directory, the directory that contains it. The root is its own parent. */
  public InodeId parent = InodeId.ROOT;

  /**
   * For a directory, the highest cookie that it has given to an entry. The next new entry gets this
   * value plus 1.
   */
  public long lastCookie = DirectoryEntries.PARENT_COOKIE;

  /**
   * The verifier of the exclusive CREATE that created this file. It is cleared when the file first
   * changes.
   */
  public Optional<Long> createVerifier = Optional.empty();

  /**
   * The attributes as they were loaded from the state, or null if the current call created this
   * inode.
   */
  private @Nullable PreOpAttributes preOp;

  public Inode(InodeId id, InodeKind kind, long generation) {
    this.id = id;
    this.kind = kind;
    this.generation = generation;
    size = isDirectory() ? DIRECTORY_BYTES : 0;
    links = isDirectory() ? 1 : 0;
  }

  /**
   * Returns the root directory of a new file system. It has mode 1777, like {@code /tmp}, so any
   * user may create files in it.
   */
  static Inode newRoot() {
    Inode root = new Inode(InodeId.ROOT, InodeKind.DIRECTORY, 0);
    root.mode = STICKY | 0777;
    root.links = 2;
    return root;
  }

  static Inode decode(InodeId id, Bytes value) {
    XdrReader in = new XdrReader(value);
    Inode inode = new Inode(id, InodeKind.withCode(in.int32()).orElseThrow(), in.int64());
    inode.mode = in.int32();
    inode.uid = in.int32();
    inode.gid = in.int32();
    inode.links = in.int64();
    inode.size = in.int64();
    inode.storedBytes = in.int64();
    inode.device = in.int64();
    inode.atime = NfsTime.read(in);
    inode.mtime = NfsTime.read(in);
    inode.ctime = NfsTime.read(in);
    inode.parent = new InodeId(in.int64());
    inode.lastCookie = in.int64();
    inode.createVerifier = in.optional(XdrReader::int64);
    inode.preOp = new PreOpAttributes(inode.size, inode.mtime, inode.ctime);
    return inode;
  }

  public Bytes encode() {
    XdrWriter out = new XdrWriter().int32(kind.code).int64(generation);
    out.int32(mode)
        .int32(uid)
        .int32(gid)
        .int64(links)
        .int64(size)
        .int64(storedBytes)
        .int64(device);
    writeTimes(out);
    out.int64(parent.number()).int64(lastCookie).bool(createVerifier.isPresent());
    createVerifier.ifPresent(out::int64);
    return out.toBytes();
  }

  public boolean isDirectory() {
    return kind == InodeKind.DIRECTORY;
  }

  public boolean hasModeBits(int modeBits) {
    return (mode & modeBits) == modeBits;
  }

  /**
   * Fails the call unless this is a regular file: with {@code NFS3ERR_ISDIR} for a directory, and
   * with {@code NFS3ERR_INVAL} for any other kind.
   */
  public void requireRegularFile() {
    NfsStatus.ISDIR.throwIf(isDirectory());
    NfsStatus.INVAL.throwUnless(kind == InodeKind.FILE);
  }

  /**
   * Records that the file's attributes have changed, by advancing its ctime. Clients use the ctime
   * to validate their caches, so it advances by at least one nanosecond, even if the agreed time is
   * still in the same millisecond.
   */
  public void markChanged(NfsTime now) {
    ctime = now.strictlyAfter(ctime);
    createVerifier = Optional.empty();
  }

  /**
   * Records that the file's content has changed, by advancing its ctime and setting its mtime to
   * the same value.
   */
  public void markModified(NfsTime now) {
    markChanged(now);
    mtime = ctime;
  }

  /**
   * Clears the set-user-ID bit, and also the set-group-ID bit if the group may execute the file, so
   * that a changed program does not run with its owner's or group's privileges. A directory keeps
   * both bits.
   */
  public void clearSetIdBits() {
    if (!isDirectory()) {
      mode &= ~(hasModeBits(GROUP_EXECUTES) ? SET_UID | SET_GID : SET_UID);
    }
  }

  /** Writes the file's attributes as the {@code fattr3} of RFC 1813. */
  public void writeAttributes(XdrWriter out) {
    out.int32(kind.code)
        .int32(mode)
        .int32((int) Math.min(links, Integer.MAX_VALUE))
        .int32(uid)
        .int32(gid);
    out.int64(size)
        .int64(Math.min(storedBytes, size))
        .int64(device)
        .int64(FILE_SYSTEM_ID)
        .int64(id.number());
    writeTimes(out);
  }

  /**
   * Writes the file's attributes as the {@code post_op_attr} of RFC 1813, in which they are
   * optional.
   */
  public void writePostOpAttr(XdrWriter out) {
    writeAttributes(out.bool(true));
  }

  /**
   * Writes the attributes from before and after the call, as the {@code wcc_data} of RFC 1813. If
   * the earlier attributes match a client's cache, the client knows that nobody else has changed
   * the file.
   */
  public void writeWccData(XdrWriter out) {
    out.bool(preOp != null);
    if (preOp != null) {
      preOp.mtime().writeTo(out.int64(preOp.size()));
      preOp.ctime().writeTo(out);
    }
    writePostOpAttr(out);
  }

  private void writeTimes(XdrWriter out) {
    atime.writeTo(out);
    mtime.writeTo(out);
    ctime.writeTo(out);
  }
}
