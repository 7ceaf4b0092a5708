package dev.tagma.internal.usig.daemon;

import java.io.Closeable;
import java.io.IOException;

/**
 * The part of a trusted counter that makes proofs: a key in a file, or a TPM. Only {@link #verify}
 * may be called concurrently with other calls. An {@link IOException} means that a call may succeed
 * later, and a {@link CounterRefusedException} that it never will.
 */
public interface Certifier extends Closeable {
  /** Returns the public data by which a configuration pins this counter. */
  byte[] identity();

  /** Returns whether the certifier is an emulated TPM, which is software on the same host. */
  boolean isEmulated();

  /**
   * Throws unless the certifier can continue after {@code lastValue}, the last value in the
   * counter's file. A TPM cannot if its own counter has a different value.
   */
  void checkCanContinueAfter(long lastValue) throws IOException;

  /**
   * Binds a subject (the hash that stands for a message) to a counter value, and returns the proof.
   * The caller must pass the value that follows the last certified value.
   */
  byte[] certify(long value, byte[] subject) throws IOException;

  /**
   * Verifies a proof that the counter called {@code name} made with the cluster's shared HMAC key.
   * A certifier without that key returns false.
   */
  boolean verify(byte[] name, long value, byte[] subject, byte[] proof);
}
