package dev.tagma.internal.usig.daemon;

import java.io.Closeable;
import java.io.IOException;

/**
 * What makes a counter's certificates: a key, or a TPM. Calls other than {@link #verify} come one
 * at a time. An {@link IOException} means "not now", and a {@link Refusal} "never".
 */
public interface Certifier extends Closeable {
  /** Returns the public data that a cluster pins of this counter. */
  byte[] identity();

  /** Returns whether it only imitates hardware, on the same host. */
  boolean isEmulated();

  /** Throws unless it can go on from a value. */
  void check(long lastValue) throws IOException;

  /** Binds a subject to the value after the last. */
  byte[] certify(long value, byte[] subject) throws IOException;

  /** Checks a certificate that was made with a key which several counters share. */
  boolean verify(byte[] name, long value, byte[] subject, byte[] certificate);
}
