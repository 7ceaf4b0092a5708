package dev.tagma.internal.replica;

import dev.tagma.Bytes;
import dev.tagma.internal.log.Disk;
import dev.tagma.internal.log.Log;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.stage.Stage;
import dev.tagma.internal.state.Store;
import dev.tagma.internal.usig.Usig;
import dev.tagma.internal.util.Clock;
import java.util.function.Function;
import java.util.function.LongFunction;
import java.util.function.Supplier;

/**
 * All that a replica gets from outside.
 *
 * @param timeoutMillis how long an idle primary may keep a request waiting
 * @param stages makes a stage with a name
 * @param verifiers how many stages check signatures
 * @param usig opens the counter, given the last value that the log shows certified
 * @param seeds gives the random seed of a batch
 */
public record Environment(
    Clock clock,
    long timeoutMillis,
    Function<String, Stage> stages,
    int verifiers,
    Disk disk,
    Log.Settings log,
    Store store,
    LongFunction<Usig> usig,
    Supplier<ToClient.UsigState> usigState,
    Supplier<Bytes> seeds) {
  public static final int DEFAULT_TIMEOUT_MILLIS = 2_000;
}
