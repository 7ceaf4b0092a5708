package dev.tagma.internal.redis;

import dev.tagma.internal.client.CallOutcome;
import dev.tagma.internal.message.Operation;
import java.util.function.Consumer;

/**
 * A client of the cluster that is used only on the gateway's thread. Its calls take effect in the
 * order in which they were made, as those of a {@code TagmaClient} do. Tests replace it by a
 * service in memory.
 */
interface ClusterClient {
  /**
   * Makes a call, which may wait for the next {@link #flush}.
   *
   * @param operation its payload must be within {@code Limits.PAYLOAD_BYTES}
   * @param onOutcome runs once, on the gateway's thread. It must not use this client
   */
  void call(Operation operation, Consumer<CallOutcome> onOutcome);

  /** Sends the calls that have been made, together if possible. */
  void flush();

  /** Returns whether queries are tried as one-round reads at present. */
  boolean triesOneRoundReads();
}
