package dev.tagma.internal.usig;

import dev.tagma.Bytes;

/**
 * Checks one counter's certificates. It keeps no state, takes any bytes, and is thread-safe.
 *
 * <p>All the certificates that it accepts have one size. Replicas pause a stream at a limit of
 * bytes, and would disagree about where if a liar could pad a UI for one of them.
 */
public interface Verifier {
  boolean verify(long value, byte[] subject, Bytes certificate);
}
