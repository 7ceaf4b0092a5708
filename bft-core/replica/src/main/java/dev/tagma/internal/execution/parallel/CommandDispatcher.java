package dev.tagma.internal.execution.parallel;

import dev.tagma.Service;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ExecutionRules;
import dev.tagma.internal.execution.CallTimeLimit;
import dev.tagma.internal.execution.Parallelism;
import dev.tagma.internal.execution.call.Invocation;
import dev.tagma.internal.execution.call.OperationTask;
import dev.tagma.internal.state.LayeredState;
import dev.tagma.internal.time.Clock;
import java.util.Iterator;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * The dispatcher that decides whether a command runs serially or in parallel with others. When
 * execution reaches a command, this class either calls the service then, or returns the command's
 * <i>early run</i>: a call that a {@link DependencyGraph} has already made on a worker. The result
 * is the same either way.
 */
public final class CommandDispatcher {
  private final Service service;
  private final LayeredState state;
  private final ExecutionRules rules;
  private final Clock clock;
  private final Parallelism parallelism;
  private final Function<OperationTask, Iterator<OperationTask>> lookahead;
  private @Nullable DependencyGraph graph;
  /**
   * Whether the commands of {@code graph} have run early. A graph that is a single chain is not
   * run, but is kept, so that its commands are not asked for their footprints again.
   */
  private boolean graphHasRun;

  /**
   * The clients for which an early run or a call for a footprint has exceeded the time limit. Their
   * commands are no longer run early.
   */
  private final Set<ClientId> serialClients = ConcurrentHashMap.newKeySet();

  /**
   * Whether a graph is being built. The only calls of the service during that time ask for
   * footprints.
   */
  private boolean isBuildingGraph;

  private long correctionMicros;

  /**
   * Creates a dispatcher.
   *
   * @param lookahead gives the operations that are likely to follow a given operation
   */
  public CommandDispatcher(
      Service service,
      LayeredState state,
      ExecutionRules rules,
      Parallelism parallelism,
      Clock clock,
      Function<OperationTask, Iterator<OperationTask>> lookahead) {
    this.service = service;
    this.state = state;
    this.rules = rules;
    this.clock = clock;
    this.parallelism = parallelism;
    this.lookahead = lookahead;
  }

  /**
   * Returns a finished call of a command, which has seen the present state. The caller must then
   * apply the call's writes.
   */
  public Invocation invoke(OperationTask task, CallTimeLimit limit) {
    if (graph == null || !graph.extendsTo(task)) {
      graph = null;
      graph = parallelism.workers().areWorthwhile() ? buildAndRunGraph(task, limit) : null;
    }
    if (graph == null || !graphHasRun) {
      return invokeSerially(task, limit);
    }
    Invocation run = graph.pollEarlyRun(task);
    correctionMicros += graph.consumePolledMicros();
    parallelism.onCommandReached().accept(run != null);
    if (run == null) {
      run = invokeSerially(task, limit);
      graph.taint(run);
    }
    return run;
  }

  /** Discards all early runs, because a rollback has undone the state that they saw. */
  public void discardEarlyRuns() {
    graph = null;
  }

  /**
   * Returns whether the call that has just timed out was asking for a footprint, and resets that
   * flag. Such a timeout must not fail any operation, because other replicas may never ask for that
   * footprint.
   */
  public boolean consumeFootprintTimeout() {
    boolean was = isBuildingGraph;
    isBuildingGraph = false;
    return was;
  }

  /**
   * Returns what to add to the measured time of the commands invoked since the last call, which may
   * be negative. A whole graph runs while its first command is invoked, so the correction takes the
   * graph's time away from that command, and gives each command of the graph its part.
   */
  public long consumeCorrectionMicros() {
    long micros = correctionMicros;
    correctionMicros = 0;
    return micros;
  }

  private Invocation invokeSerially(OperationTask task, CallTimeLimit limit) {
    return parallelism.workers().runHere(() -> Invocation.of(service, task, state, rules, limit));
  }

  /**
   * Builds the graph of a command and of the commands that are likely to follow it, and runs the
   * graph unless it is a single chain.
   */
  private DependencyGraph buildAndRunGraph(OperationTask first, CallTimeLimit limit) {
    isBuildingGraph = true;
    DependencyGraph newGraph =
        new DependencyGraph(service, state, rules, limit, clock, serialClients);
    if (newGraph.add(first)) {
      Iterator<OperationTask> following = lookahead.apply(first);
      for (int remaining = DependencyGraph.maxLookahead(parallelism.workers()) - 1;
          remaining > 0 && following.hasNext();
          remaining--) {
        OperationTask task = following.next();
        if (task.isPermittedCommand() && !newGraph.add(task)) {
          break;
        }
      }
    }
    isBuildingGraph = false;
    graphHasRun = newGraph.run(parallelism.workers());
    correctionMicros -= newGraph.micros();
    return newGraph;
  }
}
