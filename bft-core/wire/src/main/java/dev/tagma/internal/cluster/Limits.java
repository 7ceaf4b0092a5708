package dev.tagma.internal.cluster;

/**
 * The limits that all members must agree on. Changing one changes the wire or execution version.
 */
public final class Limits {
  /** The highest f. */
  public static final int FAULTS = 10;

  public static final int REPLICAS = 5 * FAULTS + 1;

  public static final int CLIENTS = 4096;

  /** A command, a query, a result, or a value in the state. */
  public static final int PAYLOAD_BYTES = 4 << 20;

  public static final int KEY_BYTES = 8 << 10;

  /** What one command may write, with {@link #WRITE_OVERHEAD_BYTES} added for each write. */
  public static final int COMMAND_WRITE_BYTES = 16 << 20;

  /** What a write is taken to cost in memory beside its key and value. */
  public static final int WRITE_OVERHEAD_BYTES = 128;

  public static final int ENVELOPE_OPERATIONS = 16_384;

  /** An encoded envelope: room for the largest payload, or for the most operations. */
  public static final int ENVELOPE_BYTES = PAYLOAD_BYTES + (128 << 10);

  /** The envelopes of a session whose results it has not acknowledged. */
  public static final int ENVELOPES_IN_FLIGHT = 16;

  public static final int BATCH_ENVELOPES = 1024;

  /** The sum of a batch's encoded envelopes. */
  public static final int BATCH_BYTES = ENVELOPE_BYTES;

  /** A reply takes no further result once it has this many bytes. */
  public static final int REPLY_FULL_BYTES = PAYLOAD_BYTES;

  /** Any message. The largest hold a nearly full reply with the largest result added. */
  public static final int FRAME_BYTES = REPLY_FULL_BYTES + PAYLOAD_BYTES + (64 << 10);

  /** One record of the log. */
  public static final int RECORD_BYTES = 8 << 20;

  private Limits() {}

  /** Says that something is too large, in the same words on every replica. */
  public static String excess(String what, long bytes, long limit) {
    return what + " of " + bytes + " bytes is over the limit of " + limit + " bytes";
  }
}
