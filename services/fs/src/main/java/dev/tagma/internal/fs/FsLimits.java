package dev.tagma.internal.fs;

/** The file system's limits. Replicas that differed in one would differ in their results. */
public final class FsLimits {
  /** One READ or WRITE. */
  public static final int TRANSFER_BYTES = 1 << 20;

  static final int LISTING_BYTES = 256 << 10;
  static final int NAME_BYTES = 255;
  static final int LINK_TARGET_BYTES = 4095;
  static final long FILE_BYTES = 1L << 62;
  static final int HARD_LINKS = 65_000;

  /** How many directories a rename looks at on the way up to the root. */
  static final int RENAME_DEPTH = 16_384;

  private FsLimits() {}
}
