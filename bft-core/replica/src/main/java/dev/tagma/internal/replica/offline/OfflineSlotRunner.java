package dev.tagma.internal.replica.offline;

import dev.tagma.internal.abort.Abort;
import dev.tagma.internal.abort.StopPoint;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.error.FatalException;
import dev.tagma.internal.execution.CallTimeLimit;
import dev.tagma.internal.execution.SlotDirectives;
import dev.tagma.internal.execution.SlotExecutor;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.store.Writes;
import java.util.HashSet;
import java.util.Optional;
import java.util.Set;

/**
 * Executes the slots for an {@link OfflineStateRebuilder}, where there are no other replicas with
 * which to agree on an abort.
 */
final class OfflineSlotRunner {
  /**
   * With {@code STACK_FACTOR}, this gives a call the time and the stack of a replica's second
   * retry, so that a cold JVM does not fail it.
   */
  private static final int TIME_FACTOR = 4;

  private static final int STACK_FACTOR = 16;

  private final SlotExecutor slotExecutor;
  private final OfflineStateRebuilder.ReplayOptions options;
  private final Set<Abort> aborts;
  private final CallTimeLimit limit;
  private Optional<Writes> checkpoint = Optional.empty();

  OfflineSlotRunner(
      SlotExecutor slotExecutor,
      ClusterConfig cluster,
      Set<Abort> agreedAborts,
      OfflineStateRebuilder.ReplayOptions options) {
    this.slotExecutor = slotExecutor;
    this.options = options;
    aborts = new HashSet<>(agreedAborts);
    limit = new CallTimeLimit(
        options.timer(), (long) TIME_FACTOR * cluster.rules().budget().millis(), () -> {});
  }

  /**
   * Executes the next slot to its end, and returns the writes of a checkpoint if one falls due
   * there.
   */
  Optional<Writes> execute(Digest history, Batch batch) {
    while (true) {
      options
          .timer()
          .runWithLargerStack(
              STACK_FACTOR,
              () -> checkpoint =
                  slotExecutor.execute(history, batch, SlotDirectives.of(limit, aborts)));
      Optional<StopPoint> stop = slotExecutor.stopPoint();
      if (stop.isEmpty()) {
        return checkpoint;
      }
      stop.filter(point -> point.abort().kind() == Abort.Kind.FAIL).ifPresent(this::abortIfAsked);
    }
  }

  /**
   * Aborts an operation that has just failed if the operator has named it, and otherwise ends the
   * rebuild with an error. A named operation is always tried first, so that a mistaken name cannot
   * undo an operation that a client saw succeed.
   */
  private void abortIfAsked(StopPoint stop) {
    String name = stop.abort().name();
    if (!options.operationsToAbort().contains(name)) {
      throw new FatalException("the logs cannot be replayed past " + stop.describe()
          + ". If it had succeeded on the replicas, give this command more memory in TAGMA_OPTS."
          + " If it had stopped them too, add --abort " + name);
    }
    aborts.add(stop.abort());
  }
}
