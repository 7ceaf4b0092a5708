package dev.tagma.internal.cluster;

/**
 * The size and count limits that all replicas and clients must agree on. Changing a limit requires
 * a new wire version or execution version.
 */
public final class Limits {
  /** The largest f that a cluster may have. */
  public static final int FAULTS = 10;

  /** The most replicas in a cluster: the 5f+1 of Zyzzyva5 at the largest f. */
  public static final int REPLICAS = 5 * FAULTS + 1;

  public static final int CLIENTS = 4096;

  /** The most key prefixes that one client may have. */
  public static final int KEY_PREFIXES = 256;

  public static final int KEY_PREFIX_BYTES = 1 << 10;

  /**
   * The most bytes in the key prefixes of all clients together. Each prefix counts as its length
   * plus {@link #KEY_PREFIX_OVERHEAD_BYTES}.
   */
  public static final int ALL_KEY_PREFIX_BYTES = 256 << 10;

  /** What a key prefix is assumed to need in {@code cluster.yaml} in addition to its text. */
  public static final int KEY_PREFIX_OVERHEAD_BYTES = 16;

  /** The largest command, query, result, or value in the state. */
  public static final int PAYLOAD_BYTES = 4 << 20;

  /** The largest key in the state. */
  public static final int KEY_BYTES = 8 << 10;

  /**
   * The most that one command may write. Each write counts as its key and value plus
   * {@link #WRITE_OVERHEAD_BYTES}.
   */
  public static final int COMMAND_WRITE_BYTES = 16 << 20;

  /** The memory that a write is assumed to need in addition to its key and value. */
  public static final int WRITE_OVERHEAD_BYTES = 128;

  public static final int ENVELOPE_OPERATIONS = 16_384;

  /**
   * The largest encoded envelope. It has room for the largest payload, or for the most operations.
   */
  public static final int ENVELOPE_BYTES = PAYLOAD_BYTES + (128 << 10);

  /**
   * The most envelopes that a session may have whose results the client has not yet acknowledged.
   */
  public static final int ENVELOPES_IN_FLIGHT = 16;

  public static final int BATCH_ENVELOPES = 1024;

  /** The most envelopes in one list that replicas are asked to vouch for. */
  public static final int VOUCH_LIST_ENVELOPES = 256;

  /** The most vouch certificates in a batch. */
  public static final int BATCH_VOUCH_CERTIFICATES = 16;

  /** The largest total size of a batch's encoded envelopes. */
  public static final int BATCH_BYTES = ENVELOPE_BYTES;

  /**
   * The size at which a reply is full: once its results have this many bytes, no further result is
   * added.
   */
  public static final int REPLY_FULL_BYTES = PAYLOAD_BYTES;

  /**
   * The largest message on a connection. It has room for a nearly full reply to which the largest
   * result has been added.
   */
  public static final int FRAME_BYTES = REPLY_FULL_BYTES + PAYLOAD_BYTES + (64 << 10);

  /** The largest record in the log. */
  public static final int RECORD_BYTES = 8 << 20;

  private Limits() {}

  /**
   * Returns the error message for something that is over a size limit. The message can be part of a
   * command's result, so it must be the same on every replica.
   */
  public static String overLimitMessage(String what, long bytes, long limit) {
    return what + " of " + bytes + " bytes is over the limit of " + limit + " bytes";
  }
}
