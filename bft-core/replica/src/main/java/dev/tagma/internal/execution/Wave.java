package dev.tagma.internal.execution;

import dev.tagma.Bytes;
import dev.tagma.Footprint;
import dev.tagma.Service;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ExecutionRules;
import dev.tagma.internal.meter.Meter;
import dev.tagma.internal.stage.Workers;
import dev.tagma.internal.state.Keyspace;
import dev.tagma.internal.state.LayeredState;
import dev.tagma.internal.state.Writes;
import dev.tagma.internal.util.Clock;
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
 * Commands that run ahead of their turn, as the dependency graph of their footprints allows. The
 * state does not change while they run, and each takes effect later, in its turn.
 *
 * <p>A command waits for every earlier one that it conflicts with, and cannot leave its footprint.
 * So it sees what it would have seen if this wave's commands had run one by one. That is the true
 * state too, unless a key of its footprint is <i>tainted</i>: written by a command that ran in its
 * turn, or by a run that was thrown away. Then it runs again.
 */
final class Wave {
  /** A wave takes no command that would lengthen its longest chain beyond this. */
  private static final int DEPTH = 16;

  /** A wave takes no further command once their footprints have this many parts. */
  private static final int PARTS = 16_384;

  /** The same, for the bytes of those parts' keys. */
  private static final long KEY_BYTES = 4 << 20;

  /** No further command starts once those of a wave have read, written and returned this much. */
  private static final long WORK_BYTES = 32 << 20;

  /** No further command is added or started once a wave has taken about this long. */
  private static final long LONGEST_MILLIS = 250;

  /** The last command that may write a span, and those that may read it since. */
  private static final class Users {
    final List<Node> readers = new ArrayList<>();

    @Nullable
    Node writer;
  }

  private final Service service;
  private final LayeredState state;
  private final ExecutionRules rules;
  private final CallLimit limit;
  private final Clock clock;
  private final Set<ClientId> serial;
  private long deadline;
  private final Deque<Node> nodes = new ArrayDeque<>();
  private final Spans<Users> users = new Spans<>();
  private final Writes written = Writes.concurrent();
  private final AtomicLong work = new AtomicLong();
  private final NavigableSet<Bytes> tainted = new TreeSet<>();
  private int depth;
  private int parts;
  private long keyBytes;

  /**
   * How long the wave ran, the sum of its commands' times, and that of the runs which were taken.
   */
  private long micros;

  private final AtomicLong commandMicros = new AtomicLong();
  private long takenMicros;

  /**
   * Makes an empty wave. It leaves out the clients in {@code serial}, and adds those that time out.
   */
  Wave(
      Service service,
      LayeredState state,
      ExecutionRules rules,
      CallLimit limit,
      Clock clock,
      Set<ClientId> serial) {
    this.rules = rules;
    this.limit = limit;
    this.clock = clock;
    this.serial = serial;
    deadline = limit.timer().millis() + LONGEST_MILLIS;
    this.service = service;
    this.state = state;
  }

  /** Returns how many operations it is worth looking at for one wave. */
  static int length(Workers workers) {
    return DEPTH * workers.count();
  }

  /** Adds the next command, or returns false if it must wait for this wave to end. */
  boolean add(Task task) {
    List<Footprint.Part> footprint =
        serial.contains(task.client()) || isLate() ? null : footprint(task);
    if (footprint == null || parts >= PARTS || keyBytes >= KEY_BYTES) {
      return false;
    }
    Set<Node> earlier = new LinkedHashSet<>();
    for (Footprint.Part part : footprint) {
      for (Users each : users.overlapping(part.key(), part.isPrefix())) {
        if (each.writer != null) {
          earlier.add(each.writer);
        }
        if (part.writes()) {
          earlier.addAll(each.readers);
        }
      }
    }
    Node node = new Node(task, footprint, earlier);
    if (node.level > DEPTH) {
      return false;
    }
    earlier.forEach(each -> each.later.add(node));
    footprint.forEach(part -> use(part, node));
    nodes.add(node);
    depth = Math.max(depth, node.level);
    parts += footprint.size();
    keyBytes += keyBytes(footprint);
    return true;
  }

  /** Runs the commands, unless they form one chain. Returns whether it has. */
  boolean run(Workers workers) {
    if (nodes.size() == depth) {
      return false;
    }
    long start = clock.elapsedMicros();
    deadline = limit.timer().millis() + LONGEST_MILLIS;
    workers.runAll(nodes.stream()
        .filter(node -> node.level == 1)
        .map(Workers.Job.class::cast)
        .toList());
    micros = clock.elapsedMicros() - start;
    // Those that were not reached are for the next wave.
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
   * Returns the part of that time which belongs to the commands that were taken since the last
   * call.
   */
  long takeShareMicros() {
    long share = micros * takenMicros / Math.max(1, commandMicros.get());
    takenMicros = 0;
    return share;
  }

  boolean reaches(Task task) {
    return !nodes.isEmpty() && Task.ORDER.compare(task, nodes.getLast().task) <= 0;
  }

  /** Returns the run of the command whose turn has come, if that run was on the true state. */
  @Nullable
  Invocation take(Task task) {
    while (!nodes.isEmpty() && Task.ORDER.compare(nodes.element().task, task) <= 0) {
      Node node = nodes.remove();
      takenMicros += node.micros;
      Invocation run = node.invocation;
      if (run != null) {
        if (node.task.isSame(task) && node.footprint.stream().noneMatch(this::isTainted)) {
          return run;
        }
        taint(run);
      }
    }
    return null;
  }

  /** Takes a run whose writes are in the true state or in this wave's, and not in both. */
  void taint(Invocation run) {
    tainted.addAll(run.writtenKeys());
  }

  private boolean isLate() {
    return limit.timer().millis() > deadline;
  }

  private boolean isTainted(Footprint.Part part) {
    Bytes first = tainted.ceiling(part.key());
    return first != null
        && (part.isPrefix() ? first.startsWith(part.key()) : first.equals(part.key()));
  }

  private void use(Footprint.Part part, Node node) {
    Users span = users.computeIfAbsent(part.key(), part.isPrefix(), Users::new);
    if (part.writes()) {
      span.writer = node;
      span.readers.clear();
    } else {
      span.readers.add(node);
    }
  }

  /** Returns a footprint with its keys as the store has them, or null if it is everything. */
  private @Nullable List<Footprint.Part> footprint(Task task) {
    Meter meter = new Meter(rules.budget());
    return limit
        .afterTimeoutFirst(() -> serial.add(task.client()))
        .run(() -> footprint(task, meter), meter::cancel);
  }

  private @Nullable List<Footprint.Part> footprint(Task task, Meter meter) {
    try {
      List<Footprint.Part> named =
          meter.run(() -> service.footprint(task.payload())).parts();
      if (named.size() > PARTS || keyBytes(named) > KEY_BYTES) {
        return null;
      }
      // A part that came twice would be compared twice with every later one.
      Set<Footprint.Part> stored = new LinkedHashSet<>();
      for (Footprint.Part part : named) {
        if (part.writes() && part.isPrefix() && part.key().isEmpty()) {
          return null;
        }
        stored.add(
            new Footprint.Part(Keyspace.SERVICE.key(part.key()), part.isPrefix(), part.writes()));
      }
      return List.copyOf(stored);
    } catch (Throwable ignored) {
      // Another replica may never ask for it, so its failure must change nothing here.
      return null;
    } finally {
      Thread.interrupted();
    }
  }

  private static long keyBytes(List<Footprint.Part> footprint) {
    return footprint.stream().mapToLong(part -> part.key().size()).sum();
  }

  private final class Node implements Workers.Job {
    final Task task;
    final List<Footprint.Part> footprint;
    final List<Node> later = new ArrayList<>();
    final int level;
    private final AtomicInteger awaited;
    boolean hasStarted;
    long micros;

    @Nullable
    Invocation invocation;

    Node(Task task, List<Footprint.Part> footprint, Set<Node> earlier) {
      this.task = task;
      this.footprint = footprint;
      int deepest = 0;
      for (Node each : earlier) {
        deepest = Math.max(deepest, each.level);
      }
      level = deepest + 1;
      awaited = new AtomicInteger(earlier.size());
    }

    @Override
    public List<Workers.Job> run() {
      if (work.get() >= WORK_BYTES || isLate()) {
        return List.of();
      }
      hasStarted = true;
      Fence fence = new Fence(footprint, written.over(state), state);
      long start = clock.elapsedMicros();
      // After a timeout nothing more is done here. The command runs again in its turn.
      CallLimit ahead =
          new CallLimit(limit.timer(), limit.millis(), () -> serial.add(task.client()));
      Invocation run = Invocation.of(service, task, fence, rules, ahead);
      micros = clock.elapsedMicros() - start;
      commandMicros.addAndGet(micros);
      work.addAndGet(run.work());
      if (run.isSuspect() || !fence.allowsWrites(run.writtenKeys())) {
        // Those that wait for it would run on a state that no order of the commands gives.
        return List.of();
      }
      run.forEachWrite(written::set);
      invocation = run;
      List<Workers.Job> ready = new ArrayList<>();
      for (Node each : later) {
        if (each.awaited.decrementAndGet() == 0) {
          ready.add(each);
        }
      }
      return ready;
    }
  }
}
