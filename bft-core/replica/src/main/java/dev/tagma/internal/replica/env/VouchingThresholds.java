package dev.tagma.internal.replica.env;

/**
 * When the primary turns to vouching. Only the simulator uses other values than the default, so
 * that a few clients are enough.
 *
 * @param waitingEnvelopes how many envelopes must wait for the verifiers before vouching starts
 * @param shortestList the fewest envelopes for which the backups are asked to vouch. Vouching for
 *     fewer would cost more than checking their signatures
 * @param checkMicros the least time that a signature check is taken to cost
 */
public record VouchingThresholds(int waitingEnvelopes, int shortestList, long checkMicros) {
  public static final VouchingThresholds DEFAULT = new VouchingThresholds(16, 8, 50);
}
