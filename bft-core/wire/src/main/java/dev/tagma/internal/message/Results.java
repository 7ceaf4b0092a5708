package dev.tagma.internal.message;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;

/**
 * Encoded {@link Result}s as they travel: whole, or as a hash, which is enough to vouch for
 * another's copy.
 */
public record Results(boolean isWhole, Bytes bytes) implements Encodable {
  /** What a witness sends. It matches no executor's. */
  public static final Results NONE = new Results(false, Bytes.EMPTY);

  /** Up to this size, every replica sends them whole. */
  public static final int SMALL_BYTES = 512;

  public static Results whole(Bytes encoded) {
    return new Results(true, encoded);
  }

  static Results read(Decoder in) {
    boolean whole = in.flag();
    return new Results(whole, in.bytes(whole ? Limits.FRAME_BYTES : Digest.BYTES));
  }

  /** Returns the form in which they are compared, which is always small. */
  public Results brief() {
    return bytes.size() > SMALL_BYTES ? new Results(false, Digest.of(bytes).toBytes()) : this;
  }

  @Override
  public void writeTo(Encoder out) {
    out.flag(isWhole).bytes(bytes);
  }
}
