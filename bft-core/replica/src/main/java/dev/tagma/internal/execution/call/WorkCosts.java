package dev.tagma.internal.execution.call;

/**
 * The costs and limits of <i>work</i>, which ends a client's turn in a slot. Work is equal on all
 * replicas, and is counted in bytes: those that a call reads, writes and returns. From execution
 * version 2 on, operations, exceptions, gets, scans and steps add to it too.
 */
public final class WorkCosts {
  /**
   * A client's turn in a slot, or in a one-round read, ends once its work reaches this.
   * {@link #GRACE} gives the one exception.
   */
  public static final long TURN_LIMIT = 24 << 20;

  /**
   * While a client's work is below {@code TURN_LIMIT + GRACE}, each of its envelopes still runs its
   * first operation. The envelope then has a reply, from which the client learns that it must
   * resend the rest.
   */
  public static final long GRACE = 4 << 20;

  /**
   * Enough work to end a turn, with its grace, whatever the client has used before. An aborted
   * call, or a call that uses up its budget, costs this.
   */
  public static final long WHOLE_TURN = TURN_LIMIT + GRACE;

  /** The work that every operation adds. */
  public static final int OPERATION = 64;
  /** The work that a call adds by throwing an exception. */
  public static final int EXCEPTION = 4 << 10;
  /** The work that starting a scan adds. */
  static final int SCAN = 1 << 10;

  /**
   * The work that a get adds, since it may go to the disk. Every read also costs its key, its value
   * and 128 bytes, as a write does, so a get costs 512 bytes beyond its key and value. A get that
   * only repeats the previous one, with no write in between, does not add this.
   */
  static final int GET = 384;

  /**
   * The work that each step of a scan adds. With the 128 bytes that every read costs, a step costs
   * 1 KiB beyond its key and value. It is high because a few bytes of a request can ask for any
   * number of steps.
   */
  static final int SCAN_STEP = 896;

  /**
   * The metered steps that a call takes in the service class's own package count as work, rounded
   * down to a multiple of this. For example, 10,000 steps count as 8,192, and a short call's steps
   * add nothing.
   */
  static final int STEP_UNIT = 4 << 10;

  private static final long CHECKPOINT_UNIT = 4 << 20;
  private static final int PER_CHECKPOINT_BYTE = 16;

  private WorkCosts() {}

  /**
   * Returns how many bytes a turn's work counts as, towards the checkpoint interval: the work is
   * rounded down to a multiple of 4 MiB, and divided by 16. For example, 9 MiB count as 512 KiB,
   * and an ordinary turn counts as nothing.
   */
  public static long checkpointBytes(long work) {
    return work / CHECKPOINT_UNIT * CHECKPOINT_UNIT / PER_CHECKPOINT_BYTE;
  }
}
