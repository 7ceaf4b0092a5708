package dev.tagma.internal.execution;

import dev.tagma.internal.stage.Workers;
import java.util.List;
import java.util.function.Consumer;

/**
 * What a state machine needs in order to run commands early and in parallel. See
 * {@code DependencyGraph}.
 *
 * @param workers the threads on which commands run early
 * @param queuedSlots a live view of the slots that wait behind the slot that is being executed
 * @param onCommandReached is called when execution reaches a command of a graph that has run: with
 *     true if the command's early run is used, and with false if the command must run serially
 */
public record Parallelism(
    Workers workers,
    Iterable<SlotExecutor.QueuedSlot> queuedSlots,
    Consumer<Boolean> onCommandReached) {
  /** Runs every command serially. */
  public static final Parallelism NONE = new Parallelism(Workers.NONE, List.of(), kept -> {});
}
