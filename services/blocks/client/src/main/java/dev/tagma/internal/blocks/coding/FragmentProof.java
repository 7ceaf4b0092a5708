package dev.tagma.internal.blocks.coding;

import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import java.util.List;

/**
 * What a reader needs to verify a stored fragment (Loft paper, section 3.3.3).
 *
 * @param allHashes empty if the fragment is consistent with the checksum. Otherwise the server has
 *     computed its fragment from the whole block, and these are the hashes of all m+2f fragments of
 *     that block, which the paper calls {@code cc}
 */
public record FragmentProof(FingerprintedCrossChecksum checksum, List<Digest> allHashes)
    implements Encodable {
  public static FragmentProof read(Decoder in, CodeParameters codeParams) {
    return new FragmentProof(
        FingerprintedCrossChecksum.read(in, codeParams),
        in.repeated(in.flag() ? codeParams.servers() : 0, Digest::read));
  }

  @Override
  public void writeTo(Encoder out) {
    out.value(checksum).flag(!allHashes.isEmpty());
    allHashes.forEach(out::value);
  }
}
