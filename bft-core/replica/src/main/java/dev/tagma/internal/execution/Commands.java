package dev.tagma.internal.execution;

import dev.tagma.Service;
import dev.tagma.internal.state.LayeredState;
import java.util.Iterator;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * Calls the service for each command in its turn, or has done so before, in a {@link Wave}. Which
 * it was makes no difference to any result.
 */
final class Commands {
  private final Service service;
  private final LayeredState state;
  private final Parallelism parallelism;
  private final Function<Task, Iterator<Task>> forecast;
  private @Nullable Wave wave;
  private boolean hasRunAhead;

  /** Takes what foretells the operations after one. */
  Commands(
      Service service,
      LayeredState state,
      Parallelism parallelism,
      Function<Task, Iterator<Task>> forecast) {
    this.service = service;
    this.state = state;
    this.parallelism = parallelism;
    this.forecast = forecast;
  }

  /** Returns a command's run on the present state. The caller must then apply its writes. */
  Invocation invoke(Task task) {
    if (wave == null || !wave.reaches(task)) {
      wave = parallelism.workers().areWorthwhile() ? launch(task) : null;
    }
    if (wave == null || !hasRunAhead) {
      return invokeHere(task);
    }
    Invocation run = wave.take(task);
    parallelism.onTurn().accept(run != null);
    if (run == null) {
      run = invokeHere(task);
      wave.taint(run);
    }
    return run;
  }

  /** Forgets what has run ahead, since the history is to go another way. */
  void forget() {
    wave = null;
  }

  private Invocation invokeHere(Task task) {
    return parallelism.workers().runHere(() -> Invocation.of(service, task, state));
  }

  private Wave launch(Task first) {
    Wave next = new Wave(service, state);
    if (next.add(first)) {
      Iterator<Task> following = forecast.apply(first);
      for (int room = Wave.length(parallelism.workers()) - 1;
          room > 0 && following.hasNext();
          room--) {
        Task task = following.next();
        if (task.executes() && !next.add(task)) {
          break;
        }
      }
    }
    hasRunAhead = next.run(parallelism.workers());
    return next;
  }
}
