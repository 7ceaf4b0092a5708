package dev.tagma.internal.cluster;

import dev.tagma.internal.yaml.ConfigException;
import java.util.List;

/** How a trusted counter's certificates are made and checked. */
public enum UsigForm {
  /** With one secret key that all the cluster's counters share. */
  HMAC,
  /** With a key of each counter's own, so that anyone can check them. */
  SIGNATURE;

  /**
   * Returns the default for counters that one machine makes. A shared key is faster, which is worth
   * its risk only to a protocol that certifies all its messages.
   */
  public static UsigForm usual(ProtocolKind protocol) {
    return protocol.needsUsig() ? HMAC : SIGNATURE;
  }

  /**
   * Returns the default for counters that replace ones of this form. Counters that each sign never
   * come to share a key unless that is asked for.
   */
  public UsigForm keptFor(ProtocolKind protocol) {
    return this == SIGNATURE ? SIGNATURE : usual(protocol);
  }

  /** Refuses back ends that cannot have this form together. */
  public UsigForm check(List<UsigBackend> backends) {
    if (this == HMAC && backends.stream().anyMatch(UsigBackend::isTpm)) {
      throw new ConfigException("a TPM has only the signature form");
    }
    if (this == HMAC
        && backends.contains(UsigBackend.NONSECURE)
        && backends.stream().distinct().count() > 1) {
      throw new ConfigException(
          "in the hmac form, one nonsecure counter would give away the key of all the others");
    }
    return this;
  }
}
