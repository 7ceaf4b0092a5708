package dev.tagma.internal.usig;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ClusterFile;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.cluster.UsigPin;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.crypto.Ed25519Signatures;
import dev.tagma.internal.crypto.Signatures;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.usig.daemon.CounterRequest;
import dev.tagma.internal.usig.daemon.DaemonKey;
import java.util.List;

/**
 * The verifier of USIG certificates from all of a cluster's counters. It checks each certificate by
 * the rules of its creator's back end. Thread-safe.
 */
public final class UsigCertificateChecker {
  /**
   * Verifies proofs of the HMAC form. Only a holder of the shared key can do that: the replica's
   * counter daemon, or its nonsecure counter.
   */
  interface HmacVerifier {
    boolean verify(byte[] name, long value, byte[] subject, byte[] proof);
  }

  private final ClusterConfig cluster;
  /** The verifier for each replica's counter, by replica id. */
  private final List<CounterVerifier> verifiers;

  UsigCertificateChecker(ClusterConfig cluster, Signatures scheme, HmacVerifier hmacVerifier) {
    this.cluster = cluster;
    verifiers = cluster.members().stream()
        .map(member -> verifierOf(member, cluster.usigForm(), scheme, hmacVerifier))
        .toList();
  }

  /** Throws {@link ConfigException} if a replica could not start with one of a cluster's pins. */
  public static void requireValidPins(ClusterConfig cluster) {
    cluster
        .members()
        .forEach(member -> verifierOf(
            member,
            cluster.usigForm(),
            Ed25519Signatures.fastest(),
            (name, value, subject, proof) -> false));
  }

  private static CounterVerifier verifierOf(
      ClusterConfig.Member member, UsigForm form, Signatures scheme, HmacVerifier hmacVerifier) {
    try {
      return form == UsigForm.HMAC
          ? ofHmacForm(name(member.usig()), hmacVerifier)
          : ofPin(member.usig(), scheme);
    } catch (ConfigException e) {
      throw new ConfigException("the usig-key of %s in %s is refused: %s"
          .formatted(member.id(), ClusterFile.NAME, e.getMessage()));
    }
  }

  /**
   * Returns the verifier for a counter of the signature form.
   *
   * @throws ConfigException if the pin is malformed, or describes a key or a counter that could
   *     bind two messages to one value
   */
  static CounterVerifier ofPin(UsigPin pin, Signatures scheme) {
    return switch (pin.backend()) {
      case TPM12 -> Tpm12Pin.parse(pin.key());
      case TPM2 -> Tpm2Pin.parse(pin.key());
      case NONSECURE, DAEMON, XEN -> {
        byte[] name = name(pin);
        Signatures.Verifier key = scheme.verifier(pin.key());
        yield (value, subject, proof) ->
            key.verify(DaemonKey.statement(name, value, subject), proof);
      }
    };
  }

  /**
   * Returns the subject that a counter certifies for a message: a hash of the cluster's id, the
   * creator's replica id and the message's digest. The ids are part of the subject because a
   * counter is enrolled before its cluster exists, and so does not know them.
   */
  byte[] subject(ReplicaId creator, Digest message) {
    return Digest.of(
            new Encoder().text("tagma/1 ui").raw(cluster.id()).value(creator).value(message))
        .encode();
  }

  boolean verify(ReplicaId creator, UsigCertificate ui, Digest message) {
    return creator.index() < verifiers.size()
        && verifiers
            .get(creator.index())
            .verify(ui.counter(), subject(creator, message), ui.proof());
  }

  private static CounterVerifier ofHmacForm(byte[] name, HmacVerifier hmacVerifier) {
    return (value, subject, proof) -> proof.size() == CounterRequest.FIELD_BYTES
        && hmacVerifier.verify(name, value, subject, proof.toByteArray());
  }

  private static byte[] name(UsigPin pin) {
    Bytes name = pin.key();
    if (name.size() != CounterRequest.FIELD_BYTES) {
      throw new ConfigException("it must have " + 2 * CounterRequest.FIELD_BYTES + " digits");
    }
    return name.toByteArray();
  }
}
