package dev.tagma.internal.usig;

import dev.tagma.Bytes;

/**
 * The verifier of one trusted counter's proofs. It is stateless and thread-safe, and returns false
 * for malformed bytes instead of throwing.
 *
 * <p>All proofs that one verifier accepts must have the same size. Replicas pause a stream once it
 * reaches a limit in bytes. If a Byzantine replica could pad a proof for one receiver, the replicas
 * would disagree about where its stream pauses.
 */
public interface CounterVerifier {
  /**
   * Returns whether the proof shows that the counter bound the subject (a 32-byte hash) to the
   * value.
   */
  boolean verify(long value, byte[] subject, Bytes proof);
}
