package dev.tagma.internal.execution.parallel;

import dev.tagma.Bytes;
import dev.tagma.Footprint;
import dev.tagma.Service;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ExecutionRules;
import dev.tagma.internal.execution.CallTimeLimit;
import dev.tagma.internal.execution.call.Invocation;
import dev.tagma.internal.execution.call.OperationTask;
import dev.tagma.internal.meter.Meter;
import dev.tagma.internal.stage.Workers;
import dev.tagma.internal.state.LayeredState;
import dev.tagma.internal.store.Keyspace;
import dev.tagma.internal.store.Writes;
import dev.tagma.internal.time.Clock;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.NavigableSet;
import java.util.Set;
import java.util.TreeSet;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import org.jspecify.annotations.Nullable;

/**
 * A dependency graph of commands, which runs them in parallel before execution reaches them. Such
 * an <i>early run</i> does not change the state: its writes go to a map of the graph's own, and
 * take effect only when execution reaches the command in order.
 *
 * <p>A command waits for every earlier command whose footprint conflicts with its own, and cannot
 * leave its footprint. So it sees what it would have seen if this graph's commands had run one by
 * one. That is also the real state, unless a key of its footprint is <i>tainted</i>: written by a
 * command that ran serially, or by an early run that was discarded. A command with a tainted key
 * runs again, serially.
 *
 * <p>This is the parallelizer of CBASE. See sections 3.3.1 and 3.5 of xBFT (Kotla, 2008). CBASE
 * trusts the application's dependency rules. Here footprints are checked, so a wrong footprint
 * costs time and changes no result.
 */
final class DependencyGraph {
  /** The most commands that a chain of dependencies in one graph may have. */
  private static final int MAX_DEPTH = 16;

  /** A graph accepts no further command once its footprints have this many parts in total. */
  private static final int MAX_PARTS = 16_384;

  /** A graph accepts no further command once the keys of its footprints total this many bytes. */
  private static final long MAX_KEY_BYTES = 4 << 20;

  /**
   * No further early run starts once the graph's commands have done this much work. That bounds the
   * memory that their writes and results hold.
   */
  private static final long MAX_WORK_BYTES = 32 << 20;

  /**
   * No further command is added once building the graph has taken this long, and none is started
   * once running it has.
   */
  private static final long MAX_PHASE_MILLIS = 250;

  /**
   * The commands that a new command may have to wait for, for one key range: the last that may
   * write the range, and the later ones that may read it.
   */
  private static final class RangeAccessors {
    final List<Node> readers = new ArrayList<>();

    @Nullable
    Node writer;
  }

  private final Service service;
  private final LayeredState state;
  private final ExecutionRules rules;
  private final CallTimeLimit limit;
  private final Clock clock;
  private final Set<ClientId> serialClients;
  private long deadline;
  private final Deque<Node> nodes = new ArrayDeque<>();
  private final KeyRangeMap<RangeAccessors> accessors = new KeyRangeMap<>();
  /**
   * The writes of the early runs so far, which later commands of the graph see on top of the state.
   */
  private final Writes earlyWrites = Writes.concurrent();

  private final AtomicLong work = new AtomicLong();
  /** The keys whose values in the real state may differ from what the early runs saw. */
  private final NavigableSet<Bytes> tainted = new TreeSet<>();

  private int depth;
  private int partCount;
  private long keyBytes;

  /** How long {@link #run} took, from start to end. */
  private long micros;

  /** The sum of the durations of all early runs. */
  private final AtomicLong commandMicros = new AtomicLong();
  /**
   * The sum of the durations of the early runs that have been polled since the last call of
   * {@link #consumePolledMicros}.
   */
  private long polledMicros;

  /**
   * Creates an empty graph.
   *
   * @param serialClients the clients whose commands must not run early. The graph adds a client to
   *     this set when an early run or a call for a footprint times out
   */
  DependencyGraph(
      Service service,
      LayeredState state,
      ExecutionRules rules,
      CallTimeLimit limit,
      Clock clock,
      Set<ClientId> serialClients) {
    this.rules = rules;
    this.limit = limit;
    this.clock = clock;
    this.serialClients = serialClients;
    deadline = limit.timer().millis() + MAX_PHASE_MILLIS;
    this.service = service;
    this.state = state;
  }

  /**
   * Returns how many operations are worth looking at for one graph: enough to give each worker a
   * chain of the greatest depth.
   */
  static int maxLookahead(Workers workers) {
    return MAX_DEPTH * workers.count();
  }

  /**
   * Adds the next command in execution order. Returns false if the command cannot join this graph:
   * it has no usable footprint, its client must run serially, or the graph has reached a limit.
   */
  boolean add(OperationTask task) {
    List<Footprint.Part> footprint =
        serialClients.contains(task.client()) || isPastDeadline() ? null : footprint(task);
    if (footprint == null || partCount >= MAX_PARTS || keyBytes >= MAX_KEY_BYTES) {
      return false;
    }
    Set<Node> predecessors = new LinkedHashSet<>();
    for (Footprint.Part part : footprint) {
      for (RangeAccessors each : accessors.overlapping(part.key(), part.isPrefix())) {
        if (each.writer != null) {
          predecessors.add(each.writer);
        }
        if (part.writes()) {
          predecessors.addAll(each.readers);
        }
      }
    }
    Node node = new Node(task, footprint, predecessors);
    if (node.level > MAX_DEPTH) {
      return false;
    }
    predecessors.forEach(each -> each.successors.add(node));
    footprint.forEach(part -> recordAccess(part, node));
    nodes.add(node);
    depth = Math.max(depth, node.level);
    partCount += footprint.size();
    keyBytes += keyBytes(footprint);
    return true;
  }

  /**
   * Runs the commands on the workers, waits for them, and returns true. If the commands form a
   * single chain, nothing could run in parallel, so it runs none and returns false.
   */
  boolean run(Workers workers) {
    if (nodes.size() == depth) {
      return false;
    }
    long start = clock.elapsedMicros();
    deadline = limit.timer().millis() + MAX_PHASE_MILLIS;
    workers.runAll(nodes.stream()
        .filter(node -> node.level == 1)
        .map(Workers.Job.class::cast)
        .toList());
    micros = clock.elapsedMicros() - start;
    // Drop the commands at the end that never started, so that the next graph can include them.
    while (!nodes.isEmpty() && !nodes.getLast().hasStarted) {
      nodes.removeLast();
    }
    return true;
  }

  /** Returns how long {@link #run} took. */
  long micros() {
    return micros;
  }

  /**
   * Returns the part of the graph's running time that belongs to the commands polled since the last
   * call, in proportion to their own durations. For example, if four commands of 10 ms each ran in
   * 12 ms, each accounts for 3 ms.
   */
  long consumePolledMicros() {
    long share = micros * polledMicros / Math.max(1, commandMicros.get());
    polledMicros = 0;
    return share;
  }

  /**
   * Returns whether an operation comes no later than the last command that is still in this graph.
   */
  boolean extendsTo(OperationTask task) {
    return !nodes.isEmpty()
        && OperationTask.EXECUTION_ORDER.compare(task, nodes.getLast().task) <= 0;
  }

  /**
   * Returns the early run of the command that execution has reached, or null if it has none that
   * saw the real state. It removes that command and all earlier ones from the graph, and taints the
   * writes of every early run that it discards.
   */
  @Nullable
  Invocation pollEarlyRun(OperationTask task) {
    while (!nodes.isEmpty()
        && OperationTask.EXECUTION_ORDER.compare(nodes.element().task, task) <= 0) {
      Node node = nodes.remove();
      polledMicros += node.micros;
      Invocation run = node.invocation;
      if (run != null) {
        if (node.task.isSameOperation(task) && node.footprint.stream().noneMatch(this::isTainted)) {
          return run;
        }
        taint(run);
      }
    }
    return null;
  }

  /**
   * Taints the keys that a call wrote. It must be called for each call whose writes are in only one
   * of the real state and {@code earlyWrites}: a serial run, or a discarded early run.
   */
  void taint(Invocation run) {
    tainted.addAll(run.writtenKeys());
  }

  private boolean isPastDeadline() {
    return limit.timer().millis() > deadline;
  }

  private boolean isTainted(Footprint.Part part) {
    Bytes first = tainted.ceiling(part.key());
    return first != null
        && (part.isPrefix() ? first.startsWith(part.key()) : first.equals(part.key()));
  }

  /** Records a command as the last writer or as a reader of one key range. */
  private void recordAccess(Footprint.Part part, Node node) {
    RangeAccessors range =
        accessors.computeIfAbsent(part.key(), part.isPrefix(), RangeAccessors::new);
    if (part.writes()) {
      range.writer = node;
      range.readers.clear();
    } else {
      range.readers.add(node);
    }
  }

  /**
   * Asks the service for a command's footprint, and returns it with the prefix of
   * {@link Keyspace#SERVICE} on its keys. Returns null if the command must run serially: its
   * footprint writes everything or is too large, or the service failed to give one.
   */
  private @Nullable List<Footprint.Part> footprint(OperationTask task) {
    Meter meter = new Meter(rules.budget());
    return limit
        .prependTimeoutStep(() -> serialClients.add(task.client()))
        .run(() -> footprint(task, meter), meter::cancel);
  }

  private @Nullable List<Footprint.Part> footprint(OperationTask task, Meter meter) {
    try {
      List<Footprint.Part> declared =
          meter.run(() -> service.footprint(task.payload())).parts();
      if (declared.size() > MAX_PARTS || keyBytes(declared) > MAX_KEY_BYTES) {
        return null;
      }
      // Remove duplicates, since a repeated part would be compared twice with every later part.
      Set<Footprint.Part> stored = new LinkedHashSet<>();
      for (Footprint.Part part : declared) {
        if (part.writes() && part.isPrefix() && part.key().isEmpty()) {
          return null;
        }
        stored.add(
            new Footprint.Part(Keyspace.SERVICE.key(part.key()), part.isPrefix(), part.writes()));
      }
      return List.copyOf(stored);
    } catch (Throwable ignored) {
      // Other replicas may never ask for this footprint, so a failure here must not change any
      // result. The command just runs serially.
      return null;
    } finally {
      Thread.interrupted();
    }
  }

  private static long keyBytes(List<Footprint.Part> footprint) {
    return footprint.stream().mapToLong(part -> part.key().size()).sum();
  }

  /** One command of the graph, which a worker runs once all of its predecessors have finished. */
  private final class Node implements Workers.Job {
    final OperationTask task;
    final List<Footprint.Part> footprint;
    final List<Node> successors = new ArrayList<>();
    /**
     * The length of the longest chain of dependencies that ends at this command, which is 1 if it
     * waits for none.
     */
    final int level;

    private final AtomicInteger unfinishedPredecessors;
    boolean hasStarted;
    long micros;

    /** The command's early run, or null if it has not run or its run is unusable. */
    @Nullable
    Invocation invocation;

    Node(OperationTask task, List<Footprint.Part> footprint, Set<Node> predecessors) {
      this.task = task;
      this.footprint = footprint;
      int deepest = 0;
      for (Node each : predecessors) {
        deepest = Math.max(deepest, each.level);
      }
      level = deepest + 1;
      unfinishedPredecessors = new AtomicInteger(predecessors.size());
    }

    @Override
    public List<Workers.Job> run() {
      if (work.get() >= MAX_WORK_BYTES || isPastDeadline()) {
        return List.of();
      }
      hasStarted = true;
      FootprintGuard guard = new FootprintGuard(footprint, earlyWrites.over(state), state);
      long start = clock.elapsedMicros();
      // A timeout here does not make the replica stuck. It only marks the client as serial, and the
      // command runs again when execution reaches it.
      CallTimeLimit earlyLimit =
          new CallTimeLimit(limit.timer(), limit.millis(), () -> serialClients.add(task.client()));
      Invocation run = Invocation.of(service, task, guard, rules, earlyLimit);
      micros = clock.elapsedMicros() - start;
      commandMicros.addAndGet(micros);
      work.addAndGet(run.work());
      if (run.mayHaveFailedLocally() || !guard.allowsWrites(run.writtenKeys())) {
        // Discard this run, and do not release its successors. Without its writes they would see a
        // state that no order of the commands produces.
        return List.of();
      }
      run.forEachWrite(earlyWrites::set);
      invocation = run;
      List<Workers.Job> ready = new ArrayList<>();
      for (Node each : successors) {
        if (each.unfinishedPredecessors.decrementAndGet() == 0) {
          ready.add(each);
        }
      }
      return ready;
    }
  }
}
