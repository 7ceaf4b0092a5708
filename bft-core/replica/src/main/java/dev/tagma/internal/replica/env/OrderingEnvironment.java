package dev.tagma.internal.replica.env;

import dev.tagma.Bytes;
import dev.tagma.internal.replica.time.BatchClock;
import dev.tagma.internal.usig.UsigOpener;
import java.util.function.Supplier;

/**
 * What the ordering stage gets from outside.
 *
 * @param timeoutMillis the base view-change timeout, which is how long an idle primary may keep a
 *     request waiting
 * @param seeds supplies secure random bytes: the seed of each batch, and the secret from which the
 *     MAC keys are derived
 */
public record OrderingEnvironment(
    BatchClock batchClock,
    long timeoutMillis,
    UsigOpener usig,
    Supplier<Bytes> seeds,
    VouchingThresholds vouching) {
  public static final int DEFAULT_TIMEOUT_MILLIS = 2_000;
}
