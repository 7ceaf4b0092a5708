package dev.tagma.internal.fs.store;

import dev.tagma.Bytes;
import dev.tagma.internal.xdr.XdrException;
import dev.tagma.internal.xdr.XdrReader;
import dev.tagma.internal.xdr.XdrWriter;

/**
 * Identifies an NFS call, so that the call and its retransmissions are recognised as one call and
 * run only once.
 *
 * @param xid the transaction id that the RPC client gave the call
 * @param digest a hash of the call's sender, xid, procedure and arguments
 * @param isDelayed whether an outage may have held the call up. Its first run may then lie long in
 *     the past, so a cached result of any age counts
 */
public record CallId(int xid, Bytes digest, boolean isDelayed) {
  public static final int DIGEST_BYTES = 16;

  /**
   * The number of buckets in which the replicas cache the results of commands. A call's xid selects
   * its bucket.
   */
  public static final int RESULT_BUCKETS = 1 << 14;

  /** The number of results that one bucket holds. A new result evicts the oldest. */
  public static final int RESULTS_PER_BUCKET = 4;

  /** The id of requests that are not checked for retransmission: queries and sweeps. */
  public static final CallId NONE = new CallId(0, Bytes.of(new byte[DIGEST_BYTES]), false);

  public static CallId read(XdrReader in) {
    CallId id = new CallId(in.int32(), in.opaque(DIGEST_BYTES), in.bool());
    XdrException.require(id.digest.size() == DIGEST_BYTES, "a digest is too short");
    return id;
  }

  public void writeTo(XdrWriter out) {
    out.int32(xid).opaque(digest).bool(isDelayed);
  }

  /** Returns a copy of this id that is marked as possibly held up by an outage. */
  public CallId asDelayed() {
    return new CallId(xid, digest, true);
  }

  /**
   * Maps the xid to a bucket, so that a client's consecutive calls use different buckets. Clients
   * increment their xids, but Linux does so in its host's byte order, so the bucket is {@code (xid
   * ^ reverseBytes(xid)) mod bucketCount}. For example, the xids 0x00000002 and 0x02000000 both map
   * to bucket 2.
   *
   * @param bucketCount the number of buckets, which must be a power of two
   */
  int bucket(int bucketCount) {
    return (xid ^ Integer.reverseBytes(xid)) & (bucketCount - 1);
  }

  /** Returns the bucket of the duplicate request cache that holds this call's result. */
  public int resultBucket() {
    return bucket(RESULT_BUCKETS);
  }

  /**
   * Returns the inode group for a directory that this call creates. It comes from the digest, so it
   * is as good as random, and yet is known when the command's footprint is computed.
   */
  public int newDirectoryGroup() {
    return Byte.toUnsignedInt(digest.byteAt(0));
  }
}
