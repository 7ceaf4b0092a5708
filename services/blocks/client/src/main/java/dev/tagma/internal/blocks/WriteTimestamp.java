package dev.tagma.internal.blocks;

import dev.tagma.internal.blocks.coding.FingerprintedCrossChecksum;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;

/**
 * The logical timestamp that orders the writes of one block, first by number and then by digest. It
 * is the pair of {@code ts} and {@code fpcc} in the Loft paper, section 3.3.1, with a digest in
 * place of the whole checksum.
 *
 * @param digest the digest of the block's {@link FingerprintedCrossChecksum}, or {@link #ZEROS}
 */
public record WriteTimestamp(long number, Digest digest)
    implements Comparable<WriteTimestamp>, Encodable {
  /**
   * The digest that stands for a block of zeros, which has no checksum and no fragments. This is an
   * addition to the Loft paper, by which trimmed blocks take no space.
   */
  public static final Digest ZEROS = Decoder.decode(new byte[Digest.BYTES], Digest::read);

  /** The timestamp of a block that has never been written. */
  public static final WriteTimestamp INITIAL = new WriteTimestamp(0, ZEROS);

  public static WriteTimestamp read(Decoder in) {
    return new WriteTimestamp(in.number(), Digest.read(in));
  }

  public boolean isZeros() {
    return digest.equals(ZEROS);
  }

  public boolean isAfter(WriteTimestamp other) {
    return compareTo(other) > 0;
  }

  @Override
  public int compareTo(WriteTimestamp other) {
    return number == other.number
        ? digest.toBytes().compareTo(other.digest.toBytes())
        : Long.compare(number, other.number);
  }

  @Override
  public void writeTo(Encoder out) {
    out.number(number).value(digest);
  }
}
