package dev.tagma.internal.fs.calls;

import dev.tagma.internal.fs.store.FileBlocks;
import dev.tagma.internal.fs.store.FsLimits;
import dev.tagma.internal.fs.store.Inode;
import dev.tagma.internal.fs.store.InodeKind;
import dev.tagma.internal.fs.store.NfsFileHandle;
import dev.tagma.internal.fs.store.NfsStatus;
import dev.tagma.internal.fs.store.NfsTime;
import dev.tagma.internal.fs.store.UsageCounters;
import dev.tagma.internal.xdr.XdrReader;
import dev.tagma.internal.xdr.XdrWriter;

/**
 * The procedures of RFC 1813 that only read, and whose only argument is a file handle: GETATTR,
 * READLINK, FSSTAT, FSINFO and PATHCONF. Each method decodes the handle and returns the call.
 */
public final class HandleQuery {
  /**
   * The capacity that FSSTAT reports, which is 1 PiB. The service cannot know the size of the
   * replicas' disks, so it reports plenty of space.
   */
  private static final long NOMINAL_BYTES = 1L << 50;

  private static final long NOMINAL_INODES = Integer.MAX_VALUE;
  private static final int PREFERRED_LISTING_BYTES = 64 << 10;

  /**
   * The {@code properties} that FSINFO reports: FSF3_LINK, FSF3_SYMLINK, FSF3_HOMOGENEOUS and
   * FSF3_CANSETTIME.
   */
  private static final int PROPERTIES = 0x01 | 0x02 | 0x08 | 0x10;

  private HandleQuery() {}

  /** Decodes a GETATTR call, which returns a file's attributes. */
  public static NfsCall getattr(XdrReader in) {
    NfsFileHandle handle = NfsFileHandle.read(in);
    return (fs, out) -> fs.inodes.open(handle).writeAttributes(out);
  }

  /** Decodes a READLINK call, which returns the target of a symbolic link. */
  public static NfsCall readlink(XdrReader in) {
    NfsFileHandle handle = NfsFileHandle.read(in);
    return (fs, out) -> {
      Inode link = fs.inodes.open(handle);
      NfsStatus.INVAL.throwUnless(link.kind == InodeKind.SYMLINK);
      link.writePostOpAttr(out);
      out.opaque(fs.blocks.read(link, 0, FsLimits.MAX_LINK_TARGET_BYTES));
    };
  }

  /** Decodes an FSSTAT call, which returns the file system's total and free bytes and inodes. */
  public static NfsCall fsstat(XdrReader in) {
    return withPostOpAttr(in, (fs, out) -> {
      UsageCounters.Counts used = fs.usage.total();
      writeTotalAndFree(out, NOMINAL_BYTES, used.bytes());
      writeTotalAndFree(out, NOMINAL_INODES, used.inodes());
      out.int32(0); // invarsec: these figures may change at any time
    });
  }

  /** Decodes an FSINFO call, which returns the server's transfer sizes, limits and features. */
  public static NfsCall fsinfo(XdrReader in) {
    return withPostOpAttr(in, (fs, out) -> {
      out.int32(FsLimits.MAX_TRANSFER_BYTES)
          .int32(FsLimits.MAX_TRANSFER_BYTES)
          .int32(FileBlocks.BLOCK_BYTES); // rtmax, rtpref, rtmult
      out.int32(FsLimits.MAX_TRANSFER_BYTES)
          .int32(FsLimits.MAX_TRANSFER_BYTES)
          .int32(FileBlocks.BLOCK_BYTES); // wtmax, wtpref, wtmult
      out.int32(PREFERRED_LISTING_BYTES).int64(FsLimits.MAX_FILE_BYTES);
      new NfsTime(0, 1).writeTo(out); // time_delta: times are exact to 1 ns
      out.int32(PROPERTIES);
    });
  }

  /**
   * Decodes a PATHCONF call, which returns the limits on links and names, and how names are
   * compared.
   */
  public static NfsCall pathconf(XdrReader in) {
    return withPostOpAttr(in, (fs, out) -> {
      out.int32(FsLimits.MAX_HARD_LINKS).int32(FsLimits.MAX_NAME_BYTES);
      out.bool(true).bool(true); // no_trunc, chown_restricted
      out.bool(false).bool(true); // case_insensitive, case_preserving
    });
  }

  /**
   * Decodes a handle, and returns a call whose result is that file's {@code post_op_attr}, followed
   * by whatever {@code rest} writes.
   */
  private static NfsCall withPostOpAttr(XdrReader in, NfsCall rest) {
    NfsFileHandle handle = NfsFileHandle.read(in);
    return (fs, out) -> {
      fs.inodes.open(handle).writePostOpAttr(out);
      rest.run(fs, out);
    };
  }

  /**
   * Writes FSSTAT's total, free and available amounts of one resource. At least half of the nominal
   * total is always reported as free, so the file system never looks full.
   */
  private static void writeTotalAndFree(XdrWriter out, long nominalTotal, long used) {
    long free = Math.max(nominalTotal - used, nominalTotal / 2);
    out.int64(used + free).int64(free).int64(free);
  }
}
