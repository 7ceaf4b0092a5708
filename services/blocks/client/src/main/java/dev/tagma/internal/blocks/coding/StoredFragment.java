package dev.tagma.internal.blocks.coding;

import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import java.util.Arrays;

/**
 * What one server stores of one version of a block: its fragment, and the proof by which a reader
 * verifies the fragment.
 */
@SuppressWarnings("ArrayRecordComponent") // Too large to copy; compare with isSameAs.
public record StoredFragment(FragmentProof proof, byte[] bytes) implements Encodable {
  public static StoredFragment read(Decoder in, CodeParameters codeParams) {
    return new StoredFragment(
        FragmentProof.read(in, codeParams), in.rawArray(codeParams.fragmentBytes()));
  }

  /**
   * Returns the digest of the checksum, which identifies the version of the block that this
   * fragment belongs to.
   */
  public Digest digest() {
    return proof.checksum().digest();
  }

  /** Compares by value. The record's own {@code equals} compares the arrays by identity. */
  public boolean isSameAs(StoredFragment other) {
    return proof.equals(other.proof) && Arrays.equals(bytes, other.bytes);
  }

  @Override
  public void writeTo(Encoder out) {
    out.value(proof).raw(bytes);
  }
}
