package dev.tagma.internal.usig;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ClusterFile;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.cluster.UsigPin;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.crypto.Signatures;
import dev.tagma.internal.usig.daemon.DaemonKey;
import dev.tagma.internal.usig.daemon.Request;
import dev.tagma.internal.yaml.ConfigException;
import java.util.List;

/** Checks the UIs of a cluster's counters, each by the rules of its back end. Thread-safe. */
final class UiChecker {
  /** Whoever holds the key of the HMAC form. */
  interface SharedKey {
    boolean verify(byte[] name, long value, byte[] subject, byte[] certificate);
  }

  private final Cluster cluster;
  private final List<Verifier> verifiers;

  UiChecker(Cluster cluster, Signatures scheme, SharedKey shared) {
    this.cluster = cluster;
    verifiers = cluster.members().stream()
        .map(member -> {
          try {
            return cluster.usigForm() == UsigForm.HMAC
                ? ofSharedKey(name(member.usig()), shared)
                : ofPin(member.usig(), scheme);
          } catch (ConfigException e) {
            throw new ConfigException("the usig-key of %s in %s is refused: %s"
                .formatted(member.id(), ClusterFile.NAME, e.getMessage()));
          }
        })
        .toList();
  }

  /**
   * Returns the verifier of a counter of the signature form.
   *
   * @throws ConfigException if what is pinned would let the counter lie
   */
  static Verifier ofPin(UsigPin pin, Signatures scheme) {
    return switch (pin.backend()) {
      case TPM12 -> Tpm12Pin.parse(pin.key());
      case TPM2 -> Tpm2Pin.parse(pin.key());
      case NONSECURE, DAEMON, XEN -> {
        byte[] name = name(pin);
        Signatures.Verifier key = scheme.verifier(pin.key());
        yield (value, subject, certificate) ->
            key.verify(DaemonKey.statement(name, value, subject), certificate);
      }
    };
  }

  /** Returns what a counter certifies. A counter is enrolled before it has a cluster. */
  byte[] subject(ReplicaId creator, Digest message) {
    return Digest.of(
            new Encoder().text("tagma/1 ui").raw(cluster.id()).value(creator).value(message))
        .encode();
  }

  boolean verify(ReplicaId creator, Ui ui, Digest message) {
    return creator.index() < verifiers.size()
        && verifiers
            .get(creator.index())
            .verify(ui.counter(), subject(creator, message), ui.certificate());
  }

  private static Verifier ofSharedKey(byte[] name, SharedKey shared) {
    return (value, subject, certificate) -> certificate.size() == Request.FIELD_BYTES
        && shared.verify(name, value, subject, certificate.toByteArray());
  }

  private static byte[] name(UsigPin pin) {
    Bytes name = pin.key();
    if (name.size() != Request.FIELD_BYTES) {
      throw new ConfigException("it must have " + 2 * Request.FIELD_BYTES + " digits");
    }
    return name.toByteArray();
  }
}
