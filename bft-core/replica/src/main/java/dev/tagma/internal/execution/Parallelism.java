package dev.tagma.internal.execution;

import dev.tagma.internal.stage.Workers;
import java.util.List;
import java.util.function.Consumer;

/**
 * What a state machine needs in order to run commands ahead of their turn.
 *
 * @param queued the slots that wait behind the one that is being executed, at any moment
 * @param onTurn is told of each command in a wave whether its early run has counted
 */
public record Parallelism(
    Workers workers, Iterable<Machine.Slot> queued, Consumer<Boolean> onTurn) {
  public static final Parallelism NONE = new Parallelism(Workers.NONE, List.of(), kept -> {});
}
