package dev.tagma.internal.blocks.coding;

import dev.tagma.Bytes;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.erasure.Fingerprinter;
import java.util.List;

/**
 * The checksum by which a server can verify its own fragment without seeing the others (Loft paper,
 * sections 3.1.1 and 3.3.1, where it is called {@code fpcc}).
 *
 * <p>Fragment i is <i>consistent</i> with the checksum if it has the i-th hash, and its fingerprint
 * equals the i-th erasure coding of the listed fingerprints. Any m consistent fragments decode to
 * the same block, even if a Byzantine client made the checksum.
 *
 * @param hashes the hashes of the first m+f fragments
 * @param fingerprints the fingerprints of the first m fragments, evaluated at a point that is
 *     derived from the hashes
 */
public record FingerprintedCrossChecksum(List<Digest> hashes, List<Bytes> fingerprints)
    implements Encodable {
  public static FingerprintedCrossChecksum read(Decoder in, CodeParameters codeParams) {
    return new FingerprintedCrossChecksum(
        in.repeated(codeParams.quorum(), Digest::read),
        in.repeated(codeParams.m(), each -> each.raw(Fingerprinter.BYTES)));
  }

  /**
   * Returns the point at which fingerprints are evaluated. It is a hash of the fragments' hashes,
   * so a writer cannot know it before the fragments are fixed.
   */
  static byte[] evaluationPoint(List<Digest> hashes) {
    return Digest.of(new Encoder().text("tagma blocks point 1").list(hashes)).encode();
  }

  public Digest digest() {
    return Digest.of(new Encoder().text("tagma blocks checksum 1").value(this));
  }

  @Override
  public void writeTo(Encoder out) {
    hashes.forEach(out::value);
    fingerprints.forEach(out::raw);
  }
}
