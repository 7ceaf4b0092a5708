package dev.tagma.internal.crypto;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.codec.MalformedException;
import java.util.List;

/** A replica's signature. What it signs stands beside it. */
public record Signature(ReplicaId signer, Bytes bytes) implements Encodable {
  public static Signature of(Keyring keyring, ReplicaId self, Purpose purpose, Encodable content) {
    return new Signature(self, keyring.sign(purpose, Digest.of(content.encode())));
  }

  public static Signature read(Decoder in) {
    return new Signature(ReplicaId.read(in), in.raw(Signatures.SIGNATURE_BYTES));
  }

  public static List<Signature> readAll(Decoder in) {
    return in.list(Limits.REPLICAS, Signature::read);
  }

  /**
   * Returns whether more than f of a cluster's replicas, and so a correct one, signed something.
   */
  public static boolean vouch(
      List<Signature> signatures,
      Signatures scheme,
      Cluster cluster,
      Purpose purpose,
      Encodable content) {
    Digest digest = Digest.of(content.encode());
    return signatures.stream()
            .filter(each -> each.signer.index() < cluster.size()
                && scheme
                    .verifier(cluster.member(each.signer).keys().signing())
                    .verify(purpose.bind(cluster, each.signer, digest).encode(), each.bytes))
            .map(Signature::signer)
            .distinct()
            .count()
        > cluster.f();
  }

  /** Throws unless this is a signature of something. */
  public void require(Keyring keyring, Purpose purpose, Encodable content) {
    requireOf(keyring, purpose, Digest.of(content.encode()));
  }

  /** Throws unless n-f replicas have signed something, each once. */
  public static void requireQuorum(
      List<Signature> signatures, Keyring keyring, Purpose purpose, Encodable content) {
    MalformedException.require(
        signatures.size() >= keyring.cluster().quorum(), "a certificate has too few signatures");
    MalformedException.require(
        signatures.stream().map(Signature::signer).distinct().count() == signatures.size(),
        "a certificate counts a replica twice");
    Digest digest = Digest.of(content.encode());
    signatures.forEach(signature -> signature.requireOf(keyring, purpose, digest));
  }

  private void requireOf(Keyring keyring, Purpose purpose, Digest content) {
    MalformedException.require(
        keyring.verify(signer, purpose, content, bytes), "a message is badly signed");
  }

  @Override
  public void writeTo(Encoder out) {
    out.value(signer).raw(bytes);
  }
}
