package dev.tagma.internal.execution;

import dev.tagma.Service;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ExecutionRules;
import dev.tagma.internal.state.LayeredState;
import dev.tagma.internal.util.Clock;
import java.util.Iterator;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * Calls the service for each command in its turn, or has done so before, in a {@link Wave}. Which
 * it was makes no difference to any result.
 */
final class Commands {
  private final Service service;
  private final LayeredState state;
  private final ExecutionRules rules;
  private final Clock clock;
  private final Parallelism parallelism;
  private final Function<Task, Iterator<Task>> forecast;
  private @Nullable Wave wave;
  private boolean hasRunAhead;

  /**
   * The clients whose commands have passed the time limit ahead of their turn, and now run alone.
   */
  private final Set<ClientId> serial = ConcurrentHashMap.newKeySet();

  private boolean isLaunching;
  private long correctionMicros;

  /** Takes what foretells the operations after one. */
  Commands(
      Service service,
      LayeredState state,
      ExecutionRules rules,
      Parallelism parallelism,
      Clock clock,
      Function<Task, Iterator<Task>> forecast) {
    this.service = service;
    this.state = state;
    this.rules = rules;
    this.clock = clock;
    this.parallelism = parallelism;
    this.forecast = forecast;
  }

  /** Returns a command's run on the present state. The caller must then apply its writes. */
  Invocation invoke(Task task, CallLimit limit) {
    if (wave == null || !wave.reaches(task)) {
      wave = null;
      wave = parallelism.workers().areWorthwhile() ? launch(task, limit) : null;
    }
    if (wave == null || !hasRunAhead) {
      return invokeHere(task, limit);
    }
    Invocation run = wave.take(task);
    correctionMicros += wave.takeShareMicros();
    parallelism.onTurn().accept(run != null);
    if (run == null) {
      run = invokeHere(task, limit);
      wave.taint(run);
    }
    return run;
  }

  /** Forgets what has run ahead, since the history is to go another way. */
  void forget() {
    wave = null;
  }

  /**
   * Returns whether the call that has just timed out was for a footprint, and so changes nothing.
   */
  boolean takeFootprintTimeout() {
    boolean was = isLaunching;
    isLaunching = false;
    return was;
  }

  /**
   * Returns what to add to the time that the last commands took in their turn. A wave runs in the
   * turn of its first command, and its time belongs to all of them.
   */
  long takeCorrectionMicros() {
    long micros = correctionMicros;
    correctionMicros = 0;
    return micros;
  }

  private Invocation invokeHere(Task task, CallLimit limit) {
    return parallelism.workers().runHere(() -> Invocation.of(service, task, state, rules, limit));
  }

  private Wave launch(Task first, CallLimit limit) {
    isLaunching = true;
    Wave next = new Wave(service, state, rules, limit, clock, serial);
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
    isLaunching = false;
    hasRunAhead = next.run(parallelism.workers());
    correctionMicros -= next.micros();
    return next;
  }
}
