package dev.tagma.internal.fs;

import dev.tagma.Bytes;
import dev.tagma.internal.xdr.XdrException;
import dev.tagma.internal.xdr.XdrReader;
import dev.tagma.internal.xdr.XdrWriter;

/**
 * What a call shares with its retransmissions, and with no other call.
 *
 * @param xid the RPC client's number for it
 * @param digest a hash of who made it and all that it says
 * @param isDelayed whether an outage may have held it up, so that a first run may lie long ago
 */
public record CallId(int xid, Bytes digest, boolean isDelayed) {
  public static final int DIGEST_BYTES = 16;

  /** The replicas keep results in so many places. A call's xid picks one. */
  public static final int RESULT_PLACES = 1 << 14;

  /** Each place holds the results of its last so many calls. */
  public static final int RESULTS_PER_PLACE = 4;

  static final CallId NONE = new CallId(0, Bytes.of(new byte[DIGEST_BYTES]), false);

  static CallId read(XdrReader in) {
    CallId id = new CallId(in.int32(), in.opaque(DIGEST_BYTES), in.bool());
    XdrException.require(id.digest.size() == DIGEST_BYTES, "a digest is too short");
    return id;
  }

  void writeTo(XdrWriter out) {
    out.int32(xid).opaque(digest).bool(isDelayed);
  }

  CallId delayed() {
    return new CallId(xid, digest, true);
  }

  /**
   * Returns one of a power of two of places, which a client's calls take in turn. Clients count
   * their xids up, but Linux does so in its host's byte order.
   */
  int place(int places) {
    return (xid ^ Integer.reverseBytes(xid)) & (places - 1);
  }

  /** Returns the place that keeps its result. */
  public int resultPlace() {
    return place(RESULT_PLACES);
  }

  /** Returns the group for a directory that this call makes. */
  int newGroup() {
    return Byte.toUnsignedInt(digest.byteAt(0));
  }
}
