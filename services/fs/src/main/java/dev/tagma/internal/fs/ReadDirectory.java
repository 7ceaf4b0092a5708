package dev.tagma.internal.fs;

import dev.tagma.internal.xdr.XdrReader;
import dev.tagma.internal.xdr.XdrWriter;

/**
 * READDIR and READDIRPLUS. A cookie never becomes invalid, so their verifier is not used.
 *
 * @param namesLimit the size of the entries, without attributes and handles
 * @param resultLimit the size of all that follows the status
 */
record ReadDirectory(Handle handle, long cookie, long namesLimit, int resultLimit, boolean isPlus)
    implements Call {
  /** The directory's attributes, the verifier, the end of the list and {@code eof}. */
  private static final int FRAME_BYTES = 4 + Inode.ATTRIBUTE_BYTES + 8 + 4 + 4;

  static ReadDirectory read(XdrReader in, boolean isPlus) {
    Handle handle = Handle.read(in);
    long cookie = in.unsigned64();
    in.int64();
    long names = in.unsigned32();
    long result = isPlus ? in.unsigned32() : names;
    return new ReadDirectory(
        handle, cookie, names, (int) Math.min(result, FsLimits.LISTING_BYTES), isPlus);
  }

  @Override
  public void run(Volume volume, XdrWriter out) {
    Inode directory = volume.inodes.open(handle);
    Status.NOTDIR.unless(directory.isDirectory());
    volume.user.require(directory, User.READ);
    Page page = new Page(volume, volume.user.may(directory, User.EXECUTE));
    boolean isWhole = volume.entries.list(directory, cookie, page::add);
    Status.TOOSMALL.when(resultLimit < FRAME_BYTES || (!isWhole && page.entries.size() == 0));
    directory.writeAfter(out);
    out.int64(0).fixed(page.entries.toBytes()).bool(false).bool(isWhole);
  }

  @Override
  public int resultBytes() {
    return SMALL_RESULT_BYTES + resultLimit;
  }

  private final class Page {
    final XdrWriter entries = new XdrWriter();

    private final Volume volume;

    /** Without the right to look names up, a user gets the names alone. */
    private final boolean maySearch;

    private long nameBytes;

    Page(Volume volume, boolean maySearch) {
      this.volume = volume;
      this.maySearch = maySearch;
    }

    /** Adds an entry, if it fits. */
    boolean add(Entries.Entry entry) {
      XdrWriter out = new XdrWriter()
          .bool(true)
          .int64(entry.node().number())
          .opaque(entry.name())
          .int64(entry.cookie());
      nameBytes += out.size();
      if (isPlus && maySearch) {
        Inode node = volume.inodes.get(entry.node());
        node.writeAfter(out);
        out.bool(true).opaque(Handle.of(node).bytes());
      } else if (isPlus) {
        out.bool(false).bool(false);
      }
      boolean fits = FRAME_BYTES + entries.size() + out.size() <= resultLimit
          && (entries.size() == 0 || nameBytes <= namesLimit);
      if (fits) {
        entries.fixed(out.toBytes());
      }
      return fits;
    }
  }
}
