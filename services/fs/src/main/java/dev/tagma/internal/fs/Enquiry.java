package dev.tagma.internal.fs;

import dev.tagma.internal.xdr.XdrReader;
import dev.tagma.internal.xdr.XdrWriter;

/** The queries whose one argument is a handle. */
final class Enquiry {
  /** The service cannot know the replicas' disks, so it claims plenty. */
  private static final long NOMINAL_BYTES = 1L << 50;

  private static final long NOMINAL_INODES = Integer.MAX_VALUE;
  private static final int PREFERRED_LISTING_BYTES = 64 << 10;

  /** FSF3_LINK, FSF3_SYMLINK, FSF3_HOMOGENEOUS and FSF3_CANSETTIME. */
  private static final int PROPERTIES = 0x01 | 0x02 | 0x08 | 0x10;

  private Enquiry() {}

  /** GETATTR. */
  static Call attributes(XdrReader in) {
    Handle handle = Handle.read(in);
    return (volume, out) -> volume.inodes.open(handle).writeAttributes(out);
  }

  /** READLINK. */
  static Call linkTarget(XdrReader in) {
    Handle handle = Handle.read(in);
    return (volume, out) -> {
      Inode link = volume.inodes.open(handle);
      Status.INVAL.unless(link.kind == Kind.SYMLINK);
      link.writeAfter(out);
      out.opaque(volume.blocks.read(link, 0, FsLimits.LINK_TARGET_BYTES));
    };
  }

  /** FSSTAT. */
  static Call space(XdrReader in) {
    return afterAttributes(in, (volume, out) -> {
      Usage.Sum used = volume.usage.total();
      writeTotalAndFree(out, NOMINAL_BYTES, used.bytes());
      writeTotalAndFree(out, NOMINAL_INODES, used.inodes());
      out.int32(0); // invarsec
    });
  }

  /** FSINFO. */
  static Call abilities(XdrReader in) {
    return afterAttributes(in, (volume, out) -> {
      out.int32(FsLimits.TRANSFER_BYTES)
          .int32(FsLimits.TRANSFER_BYTES)
          .int32(Blocks.BLOCK_BYTES); // READ
      out.int32(FsLimits.TRANSFER_BYTES)
          .int32(FsLimits.TRANSFER_BYTES)
          .int32(Blocks.BLOCK_BYTES); // WRITE
      out.int32(PREFERRED_LISTING_BYTES).int64(FsLimits.FILE_BYTES);
      new Moment(0, 1).writeTo(out); // time_delta
      out.int32(PROPERTIES);
    });
  }

  /** PATHCONF. */
  static Call pathRules(XdrReader in) {
    return afterAttributes(in, (volume, out) -> {
      out.int32(FsLimits.HARD_LINKS).int32(FsLimits.NAME_BYTES);
      out.bool(true).bool(true); // no_trunc, chown_restricted
      out.bool(false).bool(true); // case_insensitive, case_preserving
    });
  }

  private static Call afterAttributes(XdrReader in, Call rest) {
    Handle handle = Handle.read(in);
    return (volume, out) -> {
      volume.inodes.open(handle).writeAfter(out);
      rest.run(volume, out);
    };
  }

  private static void writeTotalAndFree(XdrWriter out, long total, long used) {
    long free = Math.max(total - used, total / 2);
    out.int64(used + free).int64(free).int64(free);
  }
}
