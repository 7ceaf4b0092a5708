package dev.tagma.internal.fs;

import dev.tagma.Bytes;
import dev.tagma.internal.xdr.XdrReader;
import dev.tagma.internal.xdr.XdrWriter;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * A file of any kind. A call changes it in place, and {@link Inodes} stores it when the call ends.
 */
final class Inode {
  static final int SET_UID = 04000;
  static final int SET_GID = 02000;
  static final int STICKY = 01000;
  static final int GROUP_EXECUTES = 00010;
  static final int MODE_BITS = 07777;

  /** The size of {@code fattr3}. */
  static final int ATTRIBUTE_BYTES = 84;

  /** Some programs take a directory of size 0 to be empty. */
  private static final int DIRECTORY_BYTES = 4096;

  private static final long FILE_SYSTEM_ID = 1;

  /** What a client's cache may hold of it: {@code wcc_attr}. */
  private record Before(long size, Moment modified, Moment changed) {}

  final NodeId id;
  final Kind kind;

  /** Random, so that a handle from another cluster, or from after a restored backup, is stale. */
  final long generation;

  int mode;
  int uid;
  int gid;

  /** Its names, and for a directory also its own "." and each subdirectory's "..". */
  long links;

  long size;

  /** The bytes in its blocks, garbage included. */
  long stored;

  /** A device's major and minor number. */
  long device;

  Moment accessed = Moment.ZERO;
  Moment modified = Moment.ZERO;
  Moment changed = Moment.ZERO;

  /** Where a directory is. */
  NodeId parent = NodeId.ROOT;

  /** The cookie of a directory's newest entry. */
  long lastCookie = Entries.PARENT_COOKIE;

  /** What an exclusive CREATE gave, until the file first changes. */
  Optional<Long> verifier = Optional.empty();

  private @Nullable Before before;

  Inode(NodeId id, Kind kind, long generation) {
    this.id = id;
    this.kind = kind;
    this.generation = generation;
    size = isDirectory() ? DIRECTORY_BYTES : 0;
    links = isDirectory() ? 1 : 0;
  }

  /** Returns the root of a new file system, in which anyone may write. */
  static Inode newRoot() {
    Inode root = new Inode(NodeId.ROOT, Kind.DIRECTORY, 0);
    root.mode = STICKY | 0777;
    root.links = 2;
    return root;
  }

  static Inode decode(NodeId id, Bytes value) {
    XdrReader in = new XdrReader(value);
    Inode node = new Inode(id, Kind.withCode(in.int32()).orElseThrow(), in.int64());
    node.mode = in.int32();
    node.uid = in.int32();
    node.gid = in.int32();
    node.links = in.int64();
    node.size = in.int64();
    node.stored = in.int64();
    node.device = in.int64();
    node.accessed = Moment.read(in);
    node.modified = Moment.read(in);
    node.changed = Moment.read(in);
    node.parent = new NodeId(in.int64());
    node.lastCookie = in.int64();
    node.verifier = in.optional(XdrReader::int64);
    node.before = new Before(node.size, node.modified, node.changed);
    return node;
  }

  Bytes encode() {
    XdrWriter out = new XdrWriter().int32(kind.code).int64(generation);
    out.int32(mode).int32(uid).int32(gid).int64(links).int64(size).int64(stored).int64(device);
    writeTimes(out);
    out.int64(parent.number()).int64(lastCookie).bool(verifier.isPresent());
    verifier.ifPresent(out::int64);
    return out.toBytes();
  }

  boolean isDirectory() {
    return kind == Kind.DIRECTORY;
  }

  boolean has(int modeBits) {
    return (mode & modeBits) == modeBits;
  }

  void requireFile() {
    Status.ISDIR.when(isDirectory());
    Status.INVAL.unless(kind == Kind.FILE);
  }

  /**
   * Notes a change of its attributes. Clients tell from this time whether their caches hold, so it
   * moves on also within one millisecond of the agreed clock.
   */
  void markChanged(Moment now) {
    changed = now.orJustAfter(changed);
    verifier = Optional.empty();
  }

  /** Notes a change of its content. */
  void markModified(Moment now) {
    markChanged(now);
    modified = changed;
  }

  /** Takes away the rights that running it would give. */
  void dropPrivileges() {
    if (!isDirectory()) {
      mode &= ~(has(GROUP_EXECUTES) ? SET_UID | SET_GID : SET_UID);
    }
  }

  /** Writes {@code fattr3}. */
  void writeAttributes(XdrWriter out) {
    out.int32(kind.code)
        .int32(mode)
        .int32((int) Math.min(links, Integer.MAX_VALUE))
        .int32(uid)
        .int32(gid);
    out.int64(size)
        .int64(Math.min(stored, size))
        .int64(device)
        .int64(FILE_SYSTEM_ID)
        .int64(id.number());
    writeTimes(out);
  }

  /** Writes {@code post_op_attr}. */
  void writeAfter(XdrWriter out) {
    writeAttributes(out.bool(true));
  }

  /** Writes {@code wcc_data}, by which a client sees that the change was its own alone. */
  void writeBeforeAndAfter(XdrWriter out) {
    out.bool(before != null);
    if (before != null) {
      before.modified().writeTo(out.int64(before.size()));
      before.changed().writeTo(out);
    }
    writeAfter(out);
  }

  private void writeTimes(XdrWriter out) {
    accessed.writeTo(out);
    modified.writeTo(out);
    changed.writeTo(out);
  }
}
