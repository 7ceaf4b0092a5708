package dev.tagma.internal.crypto;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.codec.MalformedException;
import java.util.List;

/**
 * A signature together with the replica that made it. It does not hold the signed content, which
 * the enclosing message supplies.
 */
public record Signature(ReplicaId signer, Bytes bytes) implements Encodable {
  public static Signature of(
      Keyring keyring, ReplicaId self, SignatureDomain domain, Encodable content) {
    return new Signature(self, keyring.sign(domain, Digest.of(content.encode())));
  }

  public static Signature read(Decoder in) {
    return new Signature(ReplicaId.read(in), in.raw(Signatures.SIGNATURE_BYTES));
  }

  public static List<Signature> readAll(Decoder in) {
    return in.list(Limits.REPLICAS, Signature::read);
  }

  /**
   * Returns whether at least f+1 different replicas, and so at least one correct replica, have
   * validly signed the content. Invalid signatures in the list are ignored.
   */
  public static boolean hasFPlusOneSigners(
      List<Signature> signatures,
      Signatures scheme,
      ClusterConfig cluster,
      SignatureDomain domain,
      Encodable content) {
    Digest digest = Digest.of(content.encode());
    return signatures.stream()
            .filter(each -> each.isValid(scheme, cluster, domain, digest))
            .map(Signature::signer)
            .distinct()
            .count()
        > cluster.f();
  }

  /** Returns whether a replica of the cluster has made this signature on a digest. */
  public boolean isValid(
      Signatures scheme, ClusterConfig cluster, SignatureDomain domain, Digest content) {
    return signer.index() < cluster.size()
        && scheme
            .verifier(cluster.member(signer).keys().signing())
            .verify(domain.bind(cluster, signer, content).encode(), bytes);
  }

  /**
   * Throws {@link MalformedException} unless this is the signer's valid signature on the content.
   */
  public void require(Keyring keyring, SignatureDomain domain, Encodable content) {
    requireOnDigest(keyring, domain, Digest.of(content.encode()));
  }

  /**
   * Throws {@link MalformedException} unless the list has at least n-f signatures on the content,
   * all valid and all from different replicas.
   */
  public static void requireQuorum(
      List<Signature> signatures, Keyring keyring, SignatureDomain domain, Encodable content) {
    MalformedException.require(
        signatures.size() >= keyring.cluster().quorum(), "a certificate has too few signatures");
    MalformedException.require(
        signatures.stream().map(Signature::signer).distinct().count() == signatures.size(),
        "a certificate counts a replica twice");
    Digest digest = Digest.of(content.encode());
    signatures.forEach(signature -> signature.requireOnDigest(keyring, domain, digest));
  }

  private void requireOnDigest(Keyring keyring, SignatureDomain domain, Digest content) {
    MalformedException.require(
        keyring.verify(signer, domain, content, bytes), "a message is badly signed");
  }

  @Override
  public void writeTo(Encoder out) {
    out.value(signer).raw(bytes);
  }
}
