package dev.tagma.internal.message;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;

/**
 * The encoded {@link Result}s of a reply, either whole or as their hash. A hash is enough for a
 * client to check the whole copy that another replica sends. These are the digest replies of
 * section 6.1 of the PBFT paper (Castro and Liskov, 2002).
 *
 * @param bytes the encoded results if {@code isWhole}, and otherwise their hash
 */
public record EncodedResults(boolean isWhole, Bytes bytes) implements Encodable {
  /**
   * What a witness sends, since it executes nothing. It never equals the results of an executor.
   */
  public static final EncodedResults NONE = new EncodedResults(false, Bytes.EMPTY);

  /** Every executor sends results of up to this size whole, and never as a hash. */
  public static final int SMALL_BYTES = 512;

  public static EncodedResults whole(Bytes encoded) {
    return new EncodedResults(true, encoded);
  }

  static EncodedResults read(Decoder in) {
    boolean whole = in.flag();
    return new EncodedResults(whole, in.bytes(whole ? Limits.FRAME_BYTES : Digest.BYTES));
  }

  /**
   * Returns the form in which a client compares results: their hash if they are over
   * {@link #SMALL_BYTES}, and otherwise these results unchanged.
   */
  public EncodedResults digestIfLarge() {
    return bytes.size() > SMALL_BYTES
        ? new EncodedResults(false, Digest.of(bytes).toBytes())
        : this;
  }

  @Override
  public void writeTo(Encoder out) {
    out.flag(isWhole).bytes(bytes);
  }
}
