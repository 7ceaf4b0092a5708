package dev.tagma.internal.blocks;

import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;

/**
 * A write's place among those of its block: the paper's pair of timestamp and checksum.
 *
 * @param digest that of the block's {@link Checksum}, or {@link #ZEROS}
 */
public record Stamp(long number, Digest digest) implements Comparable<Stamp>, Encodable {
  /** Stands for a block of zeros, which has no checksum and no fragments. */
  public static final Digest ZEROS = Decoder.decode(new byte[Digest.BYTES], Digest::read);

  /** That of a block which was never written. */
  public static final Stamp INITIAL = new Stamp(0, ZEROS);

  public static Stamp read(Decoder in) {
    return new Stamp(in.number(), Digest.read(in));
  }

  public boolean isZeros() {
    return digest.equals(ZEROS);
  }

  public boolean isAfter(Stamp other) {
    return compareTo(other) > 0;
  }

  @Override
  public int compareTo(Stamp other) {
    return number == other.number
        ? digest.toBytes().compareTo(other.digest.toBytes())
        : Long.compare(number, other.number);
  }

  @Override
  public void writeTo(Encoder out) {
    out.number(number).value(digest);
  }
}
