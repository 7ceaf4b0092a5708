package dev.tagma.internal.fs.calls;

import dev.tagma.internal.fs.store.DirectoryEntries;
import dev.tagma.internal.fs.store.FsContext;
import dev.tagma.internal.fs.store.FsLimits;
import dev.tagma.internal.fs.store.Inode;
import dev.tagma.internal.fs.store.NfsFileHandle;
import dev.tagma.internal.fs.store.NfsStatus;
import dev.tagma.internal.fs.store.UnixUser;
import dev.tagma.internal.xdr.XdrReader;
import dev.tagma.internal.xdr.XdrWriter;

/**
 * The READDIR and READDIRPLUS procedures of RFC 1813, which return one page of a directory's
 * entries. A cookie never becomes invalid, so the cookie verifier is ignored in calls and is 0 in
 * results.
 *
 * @param cookie the cookie of the last entry that the client has, or 0 to start at the beginning
 * @param maxNameBytes the most bytes for the entries, not counting their attributes and handles
 *     ({@code dircount})
 * @param maxResultBytes the most bytes for everything that follows the status ({@code maxcount})
 * @param isPlus whether this is READDIRPLUS, which also returns each entry's attributes and handle
 */
public record ReadDirectoryCall(
    NfsFileHandle handle, long cookie, long maxNameBytes, int maxResultBytes, boolean isPlus)
    implements NfsCall {
  /**
   * The size of a result without its entries: the directory's {@code post_op_attr}, the cookie
   * verifier, the flag that ends the list, and {@code eof}.
   */
  private static final int FIXED_RESULT_BYTES = 4 + Inode.ATTRIBUTE_BYTES + 8 + 4 + 4;

  public static ReadDirectoryCall read(XdrReader in, boolean isPlus) {
    NfsFileHandle handle = NfsFileHandle.read(in);
    long cookie = in.unsigned64();
    // Skips the cookie verifier.
    in.int64();
    long names = in.unsigned32();
    long result = isPlus ? in.unsigned32() : names;
    return new ReadDirectoryCall(
        handle, cookie, names, (int) Math.min(result, FsLimits.MAX_LISTING_BYTES), isPlus);
  }

  @Override
  public void run(FsContext fs, XdrWriter out) {
    Inode directory = fs.inodes.open(handle);
    NfsStatus.NOTDIR.throwUnless(directory.isDirectory());
    fs.user.requirePermission(directory, UnixUser.READ);
    Page page = new Page(fs, fs.user.hasPermission(directory, UnixUser.EXECUTE));
    boolean isEof = fs.entries.list(directory, cookie, page::add);
    NfsStatus.TOOSMALL.throwIf(
        maxResultBytes < FIXED_RESULT_BYTES || (!isEof && page.entries.size() == 0));
    directory.writePostOpAttr(out);
    out.int64(0).fixed(page.entries.toBytes()).bool(false).bool(isEof);
  }

  @Override
  public int resultBytes() {
    return SMALL_RESULT_BYTES + maxResultBytes;
  }

  /** The encoded entries of one result, which are collected until a size limit is reached. */
  private final class Page {
    final XdrWriter entries = new XdrWriter();

    private final FsContext fs;

    /**
     * Whether the user has search permission on the directory. Without it, READDIRPLUS returns the
     * entries without their attributes and handles.
     */
    private final boolean maySearch;

    private long nameBytes;

    Page(FsContext fs, boolean maySearch) {
      this.fs = fs;
      this.maySearch = maySearch;
    }

    /**
     * Adds an entry if it fits within the size limits, and returns whether it did. The first entry
     * is exempt from {@code maxNameBytes}.
     */
    boolean add(DirectoryEntries.DirectoryEntry entry) {
      XdrWriter out = new XdrWriter()
          .bool(true)
          .int64(entry.inodeId().number())
          .opaque(entry.name())
          .int64(entry.cookie());
      nameBytes += out.size();
      if (isPlus && maySearch) {
        Inode inode = fs.inodes.get(entry.inodeId());
        inode.writePostOpAttr(out);
        out.bool(true).opaque(NfsFileHandle.of(inode).bytes());
      } else if (isPlus) {
        out.bool(false).bool(false);
      }
      boolean fits = FIXED_RESULT_BYTES + entries.size() + out.size() <= maxResultBytes
          && (entries.size() == 0 || nameBytes <= maxNameBytes);
      if (fits) {
        entries.fixed(out.toBytes());
      }
      return fits;
    }
  }
}
