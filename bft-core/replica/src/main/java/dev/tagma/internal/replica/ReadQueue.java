package dev.tagma.internal.replica;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.execution.CallLimit;
import dev.tagma.internal.execution.Machine;
import dev.tagma.internal.link.Link;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.message.Results;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.message.ToReplica;
import dev.tagma.internal.stage.Stage;
import dev.tagma.internal.util.Clock;
import dev.tagma.internal.util.FairQueue;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;

/**
 * The one-round reads that wait on the execution stage. Between two slots it hands some of them to
 * the read stage with a snapshot of the state, so that a slow query delays no slot. Clients take
 * turns.
 */
final class ReadQueue {
  private static final int READS_PER_SNAPSHOT = 32;

  /** Once a client has used this much of a snapshot's time, its other reads wait for the next. */
  private static final long TURN_MICROS = 5_000;

  /**
   * A query that times out may keep its thread, so its client's reads are then ordered for a while.
   */
  private static final long REFUSAL_MILLIS = 600_000;

  /** What it needs of execution. */
  interface Source {
    /** Returns the last slot that has run, unless reads may not be answered from there now. */
    Optional<Position> readablePosition();

    Machine.Reader reader();

    /** Says that an answer waits for a slot to commit. */
    void askAbout(long slot);

    /** Has {@link #dispatch} called, now or at the end of the slot that is under way. */
    void dispatchSoon();
  }

  /**
   * A read.
   *
   * @param after the last slot that was waiting when it came. That runs first, so that replicas
   *     with one log answer at one position
   */
  private record Request(
      Link link, ToReplica.Read read, boolean whole, long after, Runnable done) {}

  /** How long a client's reads on one snapshot have taken, and how much of that they ran. */
  private static final class Usage {
    long micros;
    long cpuMicros;
  }

  private final Cluster cluster;
  private final Environment environment;
  private final Stage executing;
  private final Stage reading;
  private final Routes routes;
  private final Source source;
  private final Deque<Request> arrived = new ArrayDeque<>();
  private final FairQueue<Principal, Request> ready = new FairQueue<>();
  private final HeldAnswers held = new HeldAnswers();
  private final ReadPauses<Request> pauses = new ReadPauses<>();

  /** Only the read stage uses this. */
  private final Map<Principal, Long> refusedUntil = new HashMap<>();

  private @Nullable Job running;
  private volatile boolean hasPauses;

  ReadQueue(
      Cluster cluster, Environment environment, Stage executing, Routes routes, Source source) {
    this.cluster = cluster;
    this.environment = environment;
    this.executing = executing;
    this.routes = routes;
    this.source = source;
    reading = environment.stages().apply("read");
  }

  void add(Link link, ToReplica.Read read, long afterSlot, Runnable done) {
    arrived.add(new Request(link, read, routes.wantsWhole(link), afterSlot, done));
  }

  /**
   * Starts the reads that can run now. In the middle of a slot there is no state to read, so it
   * refuses them, and must be called there only if execution waits.
   *
   * @param isExecuting whether slots will run without waiting for anything
   */
  void dispatch(long executed, boolean isExecuting) {
    while (!arrived.isEmpty() && (arrived.element().after() <= executed || !isExecuting)) {
      Request request = arrived.remove();
      if (request.after() <= executed) {
        ready.add(request.link().peer(), request);
      } else {
        refuse(request);
      }
    }
    if (hasPauses) {
      endPauses(environment.clock().elapsedMillis());
    }
    if (ready.isEmpty() || running != null) {
      return;
    }
    Optional<Position> position = source.readablePosition();
    if (position.isEmpty()) {
      refuseReady();
      return;
    }
    Deque<Request> chosen = new ArrayDeque<>();
    for (Request next; chosen.size() < READS_PER_SNAPSHOT && (next = ready.poll()) != null; ) {
      if (!pauses.keep(next.link().peer(), next)) {
        chosen.add(next);
      }
    }
    if (chosen.isEmpty()) {
      return;
    }
    Job job = new Job(position.get(), chosen);
    running = job;
    reading.post(job::run);
  }

  /** Returns whether {@link #dispatch} must be called at intervals. Thread-safe. */
  boolean needsTicks() {
    return hasPauses;
  }

  void onCommitted(long slot) {
    held.onCommitted(slot);
  }

  void forget(Link link) {
    held.forget(link);
  }

  /** Refuses all that is not answered, because its slots may come to hold other batches. */
  void refuseAll() {
    arrived.forEach(this::refuse);
    arrived.clear();
    endPauses(Long.MAX_VALUE);
    refuseReady();
    held.refuse();
    if (running != null) {
      running.isOutdated = true;
    }
  }

  private void endPauses(long nowMillis) {
    pauses.release(nowMillis).forEach(request -> ready.add(request.link().peer(), request));
    hasPauses = !pauses.isEmpty();
  }

  private void refuseReady() {
    for (Request next; (next = ready.poll()) != null; ) {
      refuse(next);
    }
  }

  /** Thread-safe. */
  private void refuse(Request request) {
    request.link().send(refusal(request));
    request.done().run();
  }

  /** It names no real position, since a witness's position is its whole answer. */
  private byte[] refusal(Request request) {
    return new ToClient.Answers(
            cluster.epoch(),
            request.read().round(),
            new Position(0, 0, Digest.of(Bytes.EMPTY)),
            Results.whole(Bytes.EMPTY))
        .encode();
  }

  /** Some reads, and the snapshot that answers them. */
  private final class Job {
    private final Deque<Request> requests;
    private final Deque<Request> putOff = new ArrayDeque<>();
    private final Map<Principal, Usage> usage = new HashMap<>();
    private final Machine.Reader reader = source.reader();
    private final Position position;
    private final boolean awaitsCommit;
    boolean isOutdated;

    Job(Position position, Deque<Request> requests) {
      this.requests = requests;
      this.position = position;
      awaitsCommit =
          !cluster.speculates() && position.slot() > routes.assurance().committed();
    }

    /** Runs on the read stage. */
    void run() {
      Clock clock = environment.clock();
      while (!requests.isEmpty()) {
        Request request = requests.remove();
        Principal client = request.link().peer();
        Usage used = usage.computeIfAbsent(client, unused -> new Usage());
        if (clock.elapsedMillis() < refusedUntil.getOrDefault(client, 0L)) {
          refuse(request);
        } else if (used.micros >= TURN_MICROS) {
          putOff.push(request);
        } else {
          long start = clock.elapsedMicros();
          long cpuStart = clock.threadCpuMicros();
          answer(request);
          used.cpuMicros += clock.threadCpuMicros() - cpuStart;
          used.micros += clock.elapsedMicros() - start;
        }
      }
      executing.post(this::end);
    }

    private void answer(Request request) {
      CallLimit limit = new CallLimit(
          environment.timer(), cluster.rules().budget().millis(), () -> onTimeout(request));
      Results results =
          reader.answer((ClientId) request.link().peer(), request.read().queries(), limit);
      byte[] answer = new ToClient.Answers(
              cluster.epoch(),
              request.read().round(),
              position,
              request.whole() ? results : results.brief())
          .encode();
      if (awaitsCommit) {
        executing.post(() -> sendOnceCommitted(request, answer));
      } else {
        request.link().send(answer);
        request.done().run();
      }
    }

    private void onTimeout(Request request) {
      Principal client = request.link().peer();
      LoggerFactory.getLogger(Replica.class)
          .warn(
              "a one-round query of {} has passed the time limit, so its reads are ordered for a while",
              client);
      refusedUntil.put(client, environment.clock().elapsedMillis() + REFUSAL_MILLIS);
      refuse(request);
      run();
    }

    private void sendOnceCommitted(Request request, byte[] answer) {
      if (isOutdated) {
        refuse(request);
        return;
      }
      if (position.slot() <= routes.assurance().committed()) {
        request.link().send(answer);
      } else {
        held.add(request.link(), position.slot(), answer, refusal(request));
        source.askAbout(position.slot());
      }
      request.done().run();
    }

    private void end() {
      reader.close();
      running = null;
      long now = environment.clock().elapsedMillis();
      usage.forEach((client, used) -> pauses.onRead(client, used.micros, used.cpuMicros, now));
      hasPauses = !pauses.isEmpty();
      putOff.forEach(request -> ready.addFirst(request.link().peer(), request));
      source.dispatchSoon();
    }
  }
}
