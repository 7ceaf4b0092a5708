package dev.tagma.internal.replica.reply;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.collect.FairQueue;
import dev.tagma.internal.execution.CallTimeLimit;
import dev.tagma.internal.execution.SlotExecutor;
import dev.tagma.internal.link.Link;
import dev.tagma.internal.link.MemoryPermit;
import dev.tagma.internal.message.EncodedResults;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.message.ToReplica;
import dev.tagma.internal.replica.env.StageContext;
import dev.tagma.internal.stage.CallTimer;
import dev.tagma.internal.stage.Stage;
import dev.tagma.internal.time.Clock;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;

/**
 * The queue of one-round reads on the execution stage. Between two slots it passes some reads to
 * the read stage as a job, with a reader that stays at that state, so that a slow query delays no
 * slot. Clients take turns. A read that cannot be answered is refused, and its client then has it
 * ordered.
 *
 * <p>See "Read-Only Operations" in section 6.1 of the PBFT paper (Castro and Liskov, 2002).
 */
final class ReadStage {
  private static final int READS_PER_JOB = 32;

  /**
   * Once a client's reads have taken this long in one job, its remaining reads wait for the next
   * job.
   */
  private static final long TURN_MICROS = 5_000;

  /**
   * How long a client's one-round reads are refused after one of its queries has timed out. Such a
   * query may keep its thread, so the client must not be able to repeat it at will.
   */
  private static final long REFUSAL_MILLIS = 600_000;

  /** What the read queue needs from the execution stage. */
  interface StateSource {
    /**
     * Returns the position of the last executed slot, or nothing if reads must not be answered from
     * the present state.
     */
    Optional<Position> readablePosition();

    /**
     * Opens a reader that stays at the present state, so that the read stage can use it while
     * execution goes on.
     */
    SlotExecutor.QueryReader reader();

    /** Requests the slow path for a slot, because an answer waits for that slot to become final. */
    void requestSlowPath(long slot);

    /** Has {@link #dispatch} called, either now or at the end of the slot that is under way. */
    void dispatchSoon();
  }

  /**
   * A one-round read that waits for its answer.
   *
   * @param whole whether the client wants large results in full, and not as a hash
   * @param afterSlot the last slot that was waiting for execution when the read arrived. That slot
   *     runs first, so that replicas with the same history answer at the same position
   */
  private record QueuedRead(
      Link link, ToReplica.Read read, boolean whole, long afterSlot, MemoryPermit permit) {}

  /**
   * How long one client's reads have taken in a job, and how much of that time they ran on a core.
   */
  private static final class ClientUsage {
    long micros;
    long cpuMicros;
  }

  private final ClusterConfig cluster;
  private final Clock clock;
  private final CallTimer timer;
  private final Stage executionStage;
  private final Stage readStage;
  private final ReplyRouter replyRouter;
  private final StateSource source;
  /** The reads that wait for earlier slots to be executed. */
  private final Deque<QueuedRead> arrived = new ArrayDeque<>();
  /** The reads that wait only for room in a job. */
  private final FairQueue<Principal, QueuedRead> ready = new FairQueue<>();

  private final PendingReadAnswers pendingAnswers = new PendingReadAnswers();
  private final ReadPauses<QueuedRead> pauses = new ReadPauses<>();

  /**
   * For each client whose query has timed out, the time until which its reads are refused. Only the
   * read stage uses this map.
   */
  private final Map<Principal, Long> refusedUntil = new HashMap<>();

  private @Nullable ReadJob runningJob;
  private volatile boolean hasPauses;

  ReadStage(
      ClusterConfig cluster,
      StageContext context,
      CallTimer timer,
      Stage executionStage,
      ReplyRouter replyRouter,
      StateSource source) {
    this.cluster = cluster;
    this.timer = timer;
    clock = context.clock();
    this.executionStage = executionStage;
    this.replyRouter = replyRouter;
    this.source = source;
    readStage = context.stages().newStage("read");
  }

  void add(Link link, ToReplica.Read read, long afterSlot, MemoryPermit permit) {
    arrived.add(new QueuedRead(link, read, replyRouter.wantsWhole(link), afterSlot, permit));
  }

  /**
   * Starts a job for the reads that can run now, unless a job is running. The middle of a slot has
   * no state to read, so a call there refuses the reads, and must be made only if execution waits.
   *
   * @param executed the last slot that has been executed
   * @param isExecuting whether the queued slots will run without waiting for anything. If not, the
   *     reads that wait for them are refused
   */
  void dispatch(long executed, boolean isExecuting) {
    while (!arrived.isEmpty() && (arrived.element().afterSlot() <= executed || !isExecuting)) {
      QueuedRead queued = arrived.remove();
      if (queued.afterSlot() <= executed) {
        ready.add(queued.link().peer(), queued);
      } else {
        refuse(queued);
      }
    }
    if (hasPauses) {
      endPauses(clock.elapsedMillis());
    }
    if (ready.isEmpty() || runningJob != null) {
      return;
    }
    Optional<Position> position = source.readablePosition();
    if (position.isEmpty()) {
      refuseReady();
      return;
    }
    Deque<QueuedRead> chosen = new ArrayDeque<>();
    for (QueuedRead next; chosen.size() < READS_PER_JOB && (next = ready.poll()) != null; ) {
      if (!pauses.holdIfPaused(next.link().peer(), next)) {
        chosen.add(next);
      }
    }
    if (chosen.isEmpty()) {
      return;
    }
    ReadJob job = new ReadJob(position.get(), chosen);
    runningJob = job;
    readStage.post(job::run);
  }

  /**
   * Returns whether {@link #dispatch} must be called at intervals, because a client's reads are
   * paused. Thread-safe.
   */
  boolean needsTicks() {
    return hasPauses;
  }

  void onCommitted(long slot) {
    pendingAnswers.onCommitted(slot);
  }

  void forget(Link link) {
    pendingAnswers.forget(link);
  }

  /**
   * Refuses every read that has not been answered, because the slots that it would rest on may be
   * replaced.
   */
  void refuseAll() {
    arrived.forEach(this::refuse);
    arrived.clear();
    endPauses(Long.MAX_VALUE);
    refuseReady();
    pendingAnswers.refuseAll();
    if (runningJob != null) {
      runningJob.isOutdated = true;
    }
  }

  private void endPauses(long nowMillis) {
    pauses.release(nowMillis).forEach(queued -> ready.add(queued.link().peer(), queued));
    hasPauses = !pauses.isEmpty();
  }

  private void refuseReady() {
    for (QueuedRead next; (next = ready.poll()) != null; ) {
      refuse(next);
    }
  }

  /** Sends the refusal of a read. Thread-safe. */
  private void refuse(QueuedRead queued) {
    queued.link().send(refusal(queued));
    queued.permit().release();
  }

  /**
   * Encodes a refusal, which is an answer without results. It carries a dummy position, because a
   * witness answers with nothing but a position, and a real one could pass for such an answer.
   */
  private byte[] refusal(QueuedRead queued) {
    return new ToClient.ReadAnswers(
            cluster.epoch(),
            queued.read().round(),
            new Position(0, 0, Digest.of(Bytes.EMPTY)),
            EncodedResults.whole(Bytes.EMPTY))
        .encode();
  }

  /** A group of reads that the read stage answers from the state at one slot. */
  private final class ReadJob {
    private final Deque<QueuedRead> reads;
    /** The reads whose clients have used up their turn in this job, the latest first. */
    private final Deque<QueuedRead> postponed = new ArrayDeque<>();

    private final Map<Principal, ClientUsage> usage = new HashMap<>();
    private final SlotExecutor.QueryReader reader = source.reader();
    private final Position position;
    /**
     * Whether answers must be held until the position's slot is final. Under a protocol that
     * commits only on demand, such as Zyzzyva, they are sent at once, since the client compares the
     * replicas' positions.
     */
    private final boolean awaitsCommit;
    /**
     * Whether a rollback, a new view or a state transfer has come since this job began. Answers
     * that wait for their slot to become final are then refused.
     */
    boolean isOutdated;

    ReadJob(Position position, Deque<QueuedRead> reads) {
      this.reads = reads;
      this.position = position;
      awaitsCommit = !cluster.capabilities().commitsOnDemand()
          && position.slot() > replyRouter.watermarks().committed();
    }

    /**
     * Answers the remaining reads on the read stage, and then has the job finished on the execution
     * stage.
     */
    void run() {

      while (!reads.isEmpty()) {
        QueuedRead queued = reads.remove();
        Principal client = queued.link().peer();
        ClientUsage used = usage.computeIfAbsent(client, unused -> new ClientUsage());
        if (clock.elapsedMillis() < refusedUntil.getOrDefault(client, 0L)) {
          refuse(queued);
        } else if (used.micros >= TURN_MICROS) {
          postponed.push(queued);
        } else {
          long start = clock.elapsedMicros();
          long cpuStart = clock.threadCpuMicros();
          answer(queued);
          used.cpuMicros += clock.threadCpuMicros() - cpuStart;
          used.micros += clock.elapsedMicros() - start;
        }
      }
      executionStage.post(this::finish);
    }

    private void answer(QueuedRead queued) {
      CallTimeLimit limit =
          new CallTimeLimit(timer, cluster.rules().budget().millis(), () -> onTimeout(queued));
      EncodedResults results =
          reader.answer((ClientId) queued.link().peer(), queued.read().queries(), limit);
      byte[] answer = new ToClient.ReadAnswers(
              cluster.epoch(),
              queued.read().round(),
              position,
              queued.whole() ? results : results.digestIfLarge())
          .encode();
      if (awaitsCommit) {
        executionStage.post(() -> sendOnceCommitted(queued, answer));
      } else {
        queued.link().send(answer);
        queued.permit().release();
      }
    }

    /**
     * Refuses a read whose query has timed out, and continues the job. This runs on the thread that
     * replaces the abandoned one.
     */
    private void onTimeout(QueuedRead queued) {
      Principal client = queued.link().peer();
      LoggerFactory.getLogger(ReadStage.class)
          .warn(
              "a one-round query of {} has passed the time limit, so its reads are ordered for a while",
              client);
      refusedUntil.put(client, clock.elapsedMillis() + REFUSAL_MILLIS);
      refuse(queued);
      run();
    }

    private void sendOnceCommitted(QueuedRead queued, byte[] answer) {
      if (isOutdated) {
        refuse(queued);
        return;
      }
      if (position.slot() <= replyRouter.watermarks().committed()) {
        queued.link().send(answer);
      } else {
        pendingAnswers.add(queued.link(), position.slot(), answer, refusal(queued));
        source.requestSlowPath(position.slot());
      }
      queued.permit().release();
    }

    private void finish() {
      reader.close();
      runningJob = null;
      long now = clock.elapsedMillis();
      usage.forEach((client, used) -> pauses.onRead(client, used.micros, used.cpuMicros, now));
      hasPauses = !pauses.isEmpty();
      postponed.forEach(queued -> ready.addFirst(queued.link().peer(), queued));
      source.dispatchSoon();
    }
  }
}
