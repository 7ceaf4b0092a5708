package dev.tagma.internal.execution;

/**
 * The costs by which a client's turn in a slot ends. They are equal on all replicas, and are
 * counted in bytes: what a call reads, writes and returns, and from version 2 on, what it does
 * besides.
 */
final class Work {
  /** No further operation of a client starts in a slot or a one-round read after this much. */
  static final long TURN = 24 << 20;

  /** Up to this far past its turn, an envelope runs one operation, whose reply says to resend. */
  static final long GRACE = 4 << 20;

  /** Ends a turn, whatever came before. */
  static final long WHOLE_TURN = TURN + GRACE;

  static final int OPERATION = 64;
  static final int EXCEPTION = 4 << 10;
  static final int SCAN = 1 << 10;

  /** What a get counts beyond the cost of a write, since it may go to the disk. */
  static final int GET = 384;

  /** The same for a step of a scan, of which a few bytes of a request can ask for any number. */
  static final int SCAN_STEP = 896;

  /** Steps count in whole multiples of this, so those of an ordinary call count for nothing. */
  static final int STEP_UNIT = 4 << 10;

  private static final long CHECKPOINT_UNIT = 4 << 20;
  private static final int PER_CHECKPOINT_BYTE = 16;

  private Work() {}

  /** Returns how many bytes of the log a turn's work counts as. An ordinary turn counts as none. */
  static long checkpointBytes(long work) {
    return work / CHECKPOINT_UNIT * CHECKPOINT_UNIT / PER_CHECKPOINT_BYTE;
  }
}
