package dev.tagma.internal.crypto;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.cluster.PublicKeys;
import dev.tagma.internal.codec.Digest;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/** Signs as one principal, and checks the signatures of all in its cluster. Thread-safe. */
public final class Keyring {
  private final Cluster cluster;
  private final Principal self;
  private final Signatures scheme;
  private final Signatures.Signer signer;
  private final Map<Principal, Signatures.Verifier> verifiers = new ConcurrentHashMap<>();

  public Keyring(Cluster cluster, Principal self, Signatures scheme, Bytes secret) {
    this(cluster, self, scheme, scheme.signer(secret));
  }

  private Keyring(Cluster cluster, Principal self, Signatures scheme, Signatures.Signer signer) {
    this.cluster = cluster;
    this.self = self;
    this.scheme = scheme;
    this.signer = signer;
  }

  public Cluster cluster() {
    return cluster;
  }

  /** Returns one that signs with the same key in another epoch. */
  public Keyring in(Cluster other) {
    return new Keyring(other, self, scheme, signer);
  }

  /** Returns one that signs with the same key under another name. */
  public Keyring as(Principal name) {
    return new Keyring(cluster, name, scheme, signer);
  }

  public Bytes sign(Purpose purpose, Digest content) {
    return signer.sign(purpose.bind(cluster, self, content).encode());
  }

  public boolean verify(Principal sender, Purpose purpose, Digest content, Bytes signature) {
    PublicKeys keys = cluster.keysOf(sender);
    return keys != null
        && verifiers
            .computeIfAbsent(sender, unused -> scheme.verifier(keys.signing()))
            .verify(purpose.bind(cluster, sender, content).encode(), signature);
  }
}
