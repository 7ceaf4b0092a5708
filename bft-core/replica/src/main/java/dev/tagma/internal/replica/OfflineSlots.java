package dev.tagma.internal.replica;

import dev.tagma.internal.abort.Abort;
import dev.tagma.internal.abort.Stop;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.execution.CallLimit;
import dev.tagma.internal.execution.Directions;
import dev.tagma.internal.execution.Machine;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.state.Writes;
import dev.tagma.internal.util.Halt;
import java.util.HashSet;
import java.util.Optional;
import java.util.Set;

/** Runs the slots of a {@link Salvage}, where there are no other replicas to agree with. */
final class OfflineSlots {
  /**
   * A call has the time and the stack of a replica's second retry, so a cold JVM does not fail it.
   */
  private static final int TIME_FACTOR = 4;

  private static final int STACK_FACTOR = 16;

  private final Machine machine;
  private final Salvage.Replay how;
  private final Set<Abort> aborts;
  private final CallLimit limit;
  private Optional<Writes> checkpoint = Optional.empty();

  OfflineSlots(Machine machine, Cluster cluster, Set<Abort> certified, Salvage.Replay how) {
    this.machine = machine;
    this.how = how;
    aborts = new HashSet<>(certified);
    limit = new CallLimit(
        how.timer(), (long) TIME_FACTOR * cluster.rules().budget().millis(), () -> {});
  }

  /** Executes the next slot to its end, and returns the writes of a checkpoint if one falls due. */
  Optional<Writes> execute(Digest history, Batch batch) {
    while (true) {
      how.timer()
          .runWithLargerStack(
              STACK_FACTOR,
              () -> checkpoint = machine.execute(history, batch, Directions.of(limit, aborts)));
      Optional<Stop> stop = machine.stop();
      if (stop.isEmpty()) {
        return checkpoint;
      }
      stop.filter(at -> at.at().kind() == Abort.Kind.FAIL).ifPresent(this::abortIfAsked);
    }
  }

  /**
   * An operation is tried first, so that a mistaken name cannot undo one that a client saw succeed.
   */
  private void abortIfAsked(Stop stop) {
    String name = stop.at().name();
    if (!how.aborted().contains(name)) {
      throw new Halt("the logs cannot be replayed past " + stop.describe()
          + ". If it had succeeded on the replicas, give this command more memory in TAGMA_OPTS."
          + " If it had stopped them too, add --abort " + name);
    }
    aborts.add(stop.at());
  }
}
