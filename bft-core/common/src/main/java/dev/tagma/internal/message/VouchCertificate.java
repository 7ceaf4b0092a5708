package dev.tagma.internal.message;

import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.crypto.Keyring;
import java.util.BitSet;
import java.util.List;

/**
 * A list of envelopes with the vouches of f+1 replicas. At least one of those replicas is correct,
 * so an envelope that all of them vouch for comes from its client, whatever its signature is.
 */
public record VouchCertificate(List<EnvelopeId> list, List<Vouch> vouches) implements Encodable {
  public static VouchCertificate read(Decoder in) {
    return new VouchCertificate(EnvelopeId.readList(in), in.list(Limits.FAULTS + 1, Vouch::read));
  }

  /** Returns the indexes, in a list of {@code size} envelopes, that all the vouches have. */
  public static BitSet vouchedByAll(List<Vouch> vouches, int size) {
    BitSet vouched = new BitSet(size);
    vouched.set(0, size);
    vouches.forEach(vouch -> vouched.and(vouch.vouched()));
    return vouched;
  }

  /**
   * Returns the envelopes that need no signature check, provided that all of
   * {@link #signatureChecks} pass.
   */
  public List<EnvelopeId> covered(ClusterConfig cluster) {
    return vouchedByAll(vouches, list.size()).stream()
        .mapToObj(list::get)
        .filter(envelope -> EnvelopeId.mayBeVouchedFor(envelope.client(), cluster))
        .toList();
  }

  /**
   * Returns a task for each vouch, which throws {@link MalformedException} if it is badly signed.
   *
   * @throws MalformedException unless the vouches name f+1 different replicas
   */
  public List<Runnable> signatureChecks(Keyring keyring) {
    long signers =
        vouches.stream().map(vouch -> vouch.signature().signer()).distinct().count();
    MalformedException.require(
        signers > keyring.cluster().f(), "too few replicas vouch for a list of envelopes");
    Digest digest = EnvelopeId.digestOf(list);
    return vouches.stream()
        .<Runnable>map(vouch -> () -> vouch.authenticate(keyring, digest))
        .toList();
  }

  @Override
  public void writeTo(Encoder out) {
    out.list(list).list(vouches);
  }
}
