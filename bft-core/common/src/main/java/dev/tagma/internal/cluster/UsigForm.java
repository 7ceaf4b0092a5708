package dev.tagma.internal.cluster;

import dev.tagma.internal.error.ConfigException;
import java.util.List;

/**
 * How USIG certificates are made and verified. Section 2 of the MinBFT paper (Veronese and others,
 * 2013) calls the two forms USIG-Hmac and USIG-Sign.
 */
public enum UsigForm {
  /** With an HMAC, under one secret key that all the cluster's counters share. */
  HMAC,
  /** With a signature under each counter's own key, so that anyone can verify a certificate. */
  SIGNATURE;

  /**
   * Returns the default form when one machine creates all the counters. HMAC is faster, but its
   * shared key is worth the risk only under a protocol that certifies all its messages.
   */
  public static UsigForm defaultFor(ProtocolKind protocol) {
    return protocol.needsUsig() ? HMAC : SIGNATURE;
  }

  /**
   * Returns the default form for new counters that replace counters of this form. A cluster that
   * uses signatures never moves to a shared key unless an admin asks for that.
   */
  public UsigForm defaultForReplacement(ProtocolKind protocol) {
    return this == SIGNATURE ? SIGNATURE : defaultFor(protocol);
  }

  /**
   * Returns this form, or throws {@link ConfigException} if counters with the given back ends
   * cannot use it together.
   */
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
