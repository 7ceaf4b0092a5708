package dev.tagma.internal.blocks;

import dev.tagma.Bytes;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.erasure.Fingerprinter;
import java.util.List;

/**
 * A fingerprinted cross-checksum. A fragment fits it if it has the listed hash, and the fingerprint
 * that the code gives for its index. All fragments that fit are of one block, whoever made this.
 *
 * @param hashes those of the first m+f fragments
 * @param prints the fingerprints of the first m, at a point that the hashes decide
 */
public record Checksum(List<Digest> hashes, List<Bytes> prints) implements Encodable {
  public static Checksum read(Decoder in, Shape shape) {
    return new Checksum(
        in.times(shape.quorum(), Digest::read),
        in.times(shape.m(), print -> print.raw(Fingerprinter.BYTES)));
  }

  static byte[] point(List<Digest> hashes) {
    return Digest.of(new Encoder().text("tagma blocks point 1").list(hashes)).encode();
  }

  public Digest digest() {
    return Digest.of(new Encoder().text("tagma blocks checksum 1").value(this));
  }

  @Override
  public void writeTo(Encoder out) {
    hashes.forEach(out::value);
    prints.forEach(out::raw);
  }
}
