package dev.tagma.internal.crypto;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.cluster.PublicKeys;
import dev.tagma.internal.codec.Digest;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/**
 * One principal's signing key, together with the public keys of a configuration. It signs as that
 * principal, and verifies the signatures of every replica and client. Thread-safe.
 */
public final class Keyring {
  private final ClusterConfig cluster;
  private final Principal self;
  private final Signatures scheme;
  private final Signatures.Signer signer;
  private final Map<Principal, Signatures.Verifier> verifiers = new ConcurrentHashMap<>();

  public Keyring(ClusterConfig cluster, Principal self, Signatures scheme, Bytes secret) {
    this(cluster, self, scheme, scheme.signer(secret));
  }

  private Keyring(
      ClusterConfig cluster, Principal self, Signatures scheme, Signatures.Signer signer) {
    this.cluster = cluster;
    this.self = self;
    this.scheme = scheme;
    this.signer = signer;
  }

  public ClusterConfig cluster() {
    return cluster;
  }

  public Signatures scheme() {
    return scheme;
  }

  /** Returns a keyring that signs with the same key under another epoch's configuration. */
  public Keyring forEpoch(ClusterConfig other) {
    return new Keyring(other, self, scheme, signer);
  }

  /**
   * Returns a keyring that signs with the same key as another principal, such as the client name of
   * a replica.
   */
  public Keyring withPrincipal(Principal name) {
    return new Keyring(cluster, name, scheme, signer);
  }

  public Bytes sign(SignatureDomain domain, Digest content) {
    return signer.sign(domain.bind(cluster, self, content).encode());
  }

  public boolean verify(Principal sender, SignatureDomain domain, Digest content, Bytes signature) {
    PublicKeys keys = cluster.keysOf(sender);
    return keys != null
        && verifiers
            .computeIfAbsent(sender, unused -> scheme.verifier(keys.signing()))
            .verify(domain.bind(cluster, sender, content).encode(), signature);
  }
}
