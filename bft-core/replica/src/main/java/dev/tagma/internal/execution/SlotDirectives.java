package dev.tagma.internal.execution;

import dev.tagma.internal.abort.Abort;
import java.util.Set;
import java.util.function.IntConsumer;

/**
 * The instructions that a replica gives its {@link SlotExecutor} for one time slice of a slot. Only
 * {@code agreedAborts} can change a result. The time limit and the stops decide only where
 * execution pauses.
 *
 * @param limit the time limit on each call of the service
 * @param agreedAborts the slot's aborts that have an abort certificate, which execution applies
 * @param mandatoryStops the operations at which this replica has declared itself stuck, or which it
 *     has voted to abort with an admin's approval. Execution must stop before each, unless
 *     {@code agreedAborts} aborts it
 * @param peerStops the operations at which other executors wait to cut short a slot that takes too
 *     long. Execution stops before each, unless it is the first operation of the time slice
 * @param beforeReply is given each client envelope's index in the batch, after the envelope has had
 *     its effect and before its reply is sent. The replica records how far it has replied, so that
 *     it does not later vote to abort an operation whose result a client may have
 */
public record SlotDirectives(
    CallTimeLimit limit,
    Set<Abort> agreedAborts,
    Set<Abort> mandatoryStops,
    Set<Abort> peerStops,
    IntConsumer beforeReply) {
  /**
   * Lets execution run to the end of the slot, with no time limit and no aborts. It stops earlier
   * only if a call ends in an error of the JVM.
   */
  public static final SlotDirectives NONE = of(CallTimeLimit.NONE, Set.of());

  /**
   * Returns the directives for a replay that replies to no client. It applies the given aborts, and
   * has no operations to stop at.
   */
  public static SlotDirectives of(CallTimeLimit limit, Set<Abort> agreedAborts) {
    return new SlotDirectives(limit, agreedAborts, Set.of(), Set.of(), envelope -> {});
  }

  /** Returns whether no operation of the slot is to be aborted or stopped at. */
  public boolean hasNoAbortsOrStops() {
    return agreedAborts.isEmpty() && mandatoryStops.isEmpty() && peerStops.isEmpty();
  }
}
