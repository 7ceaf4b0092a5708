package dev.tagma.internal.message;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.crypto.Signature;
import dev.tagma.internal.crypto.SignatureDomain;
import java.util.BitSet;

/**
 * A replica's signed statement that some envelopes of a list come from their clients.
 *
 * @param bits has bit i set, in the layout of {@link BitSet#toByteArray}, if the replica vouches
 *     for envelope i
 */
public record Vouch(Bytes bits, Signature signature) implements Encodable {
  public static Vouch sign(Keyring keyring, ReplicaId self, Digest list, BitSet vouched) {
    Bytes bits = Bytes.of(vouched.toByteArray());
    return new Vouch(bits, Signature.of(keyring, self, SignatureDomain.VOUCH, content(list, bits)));
  }

  public static Vouch read(Decoder in) {
    return new Vouch(in.bytes(Limits.VOUCH_LIST_ENVELOPES / Byte.SIZE), Signature.read(in));
  }

  /** Throws {@code MalformedException} unless this is validly signed, for this list and epoch. */
  public void authenticate(Keyring keyring, Digest list) {
    signature.require(keyring, SignatureDomain.VOUCH, content(list, bits));
  }

  /** Returns the indexes of the envelopes that the signer vouches for. */
  public BitSet vouched() {
    return BitSet.valueOf(bits.toByteArray());
  }

  private static Encodable content(Digest list, Bytes bits) {
    return out -> out.value(list).bytes(bits);
  }

  @Override
  public void writeTo(Encoder out) {
    out.bytes(bits).value(signature);
  }
}
