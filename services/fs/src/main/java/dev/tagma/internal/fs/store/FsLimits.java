package dev.tagma.internal.fs.store;

/**
 * The file system's limits. They must be equal on all replicas, because replicas with different
 * limits would return different results.
 */
public final class FsLimits {
  /** The most data that one READ or WRITE call transfers. */
  public static final int MAX_TRANSFER_BYTES = 1 << 20;

  /** The largest result of one READDIR or READDIRPLUS call. */
  public static final int MAX_LISTING_BYTES = 256 << 10;

  public static final int MAX_NAME_BYTES = 255;
  public static final int MAX_LINK_TARGET_BYTES = 4095;
  public static final long MAX_FILE_BYTES = 1L << 62;
  public static final int MAX_HARD_LINKS = 65_000;

  /**
   * The most ancestor directories that RENAME walks through to check that it does not move a
   * directory into itself. A deeper move fails with {@code NFS3ERR_NAMETOOLONG}.
   */
  public static final int MAX_RENAME_DEPTH = 16_384;

  private FsLimits() {}
}
