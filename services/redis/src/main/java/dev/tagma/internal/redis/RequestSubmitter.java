package dev.tagma.internal.redis;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.client.CallOutcome;
import dev.tagma.internal.message.Operation;
import dev.tagma.internal.redis.command.RedisGatewayLimits;
import dev.tagma.internal.time.Clock;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.NavigableMap;
import java.util.TreeMap;
import java.util.concurrent.Executor;
import org.jspecify.annotations.Nullable;

/**
 * Submits the requests of all connections to the cluster. It does so after the event loop has read
 * every socket that was ready, so that their requests share an envelope. It never blocks: beyond
 * {@link RedisGatewayLimits#submittedBytes}, requests wait. They are submitted in the order of
 * their arrival.
 *
 * <p>A client keeps all its calls in order, and so has a query ordered whenever one of its commands
 * is in flight. Redis promises that order only within a connection. So there are two clients. The
 * <i>reader</i> takes the reads of connections that have no write under way, which can be one-round
 * reads while other connections write. The <i>writer</i> takes all other requests. A connection's
 * requests in flight are all with one client, which keeps their order. So when a connection changes
 * to the writer, its unanswered reads are sent again there. If a write waited for them instead, the
 * client could give up and reconnect, and that write could then overwrite the client's next one.
 */
final class RequestSubmitter {
  /**
   * The estimated memory of a call to the cluster in addition to its encoded request. Charging it
   * also limits the number of small calls in flight.
   */
  private static final int CALL_OVERHEAD_BYTES = 512;

  private final ClusterClient writer;
  private final ClusterClient reader;
  private final Executor loop;
  private final Clock clock;
  private final RedisGatewayLimits limits;

  /**
   * The connections that may have a request to submit, by the number of the oldest such request.
   * That request may have failed since.
   */
  private final NavigableMap<Long, RequestQueue> ready = new TreeMap<>();

  private long lastRequest;

  /** The calls whose outcomes have not been passed on yet. */
  private final Deque<SubmittedCall> ended = new ArrayDeque<>();

  private boolean runScheduled;

  /** The bytes of the calls in flight, including calls whose requests have timed out here. */
  private long submittedBytes;

  /** The number of the last call. Calls are numbered from 1. */
  private long lastCall;

  /** The number of the last write that was given up with an unknown outcome, or 0. */
  private long lastUnknownWrite;

  /**
   * The number of the writer's last call that has a result. Each of the writer's earlier calls has
   * run by now, or never will.
   */
  private long lastWriterResult;

  /** @param loop runs each task on the gateway's thread, after the current one */
  RequestSubmitter(
      ClusterClient writer,
      ClusterClient reader,
      Executor loop,
      Clock clock,
      RedisGatewayLimits limits) {
    this.writer = writer;
    this.reader = reader;
    this.loop = loop;
    this.clock = clock;
    this.limits = limits;
  }

  long nextRequestNumber() {
    return ++lastRequest;
  }

  /** Gives a turn soon to a connection that has a request to submit. */
  void onReady(RequestQueue queue) {
    ready.put(queue.oldestUnsubmitted(), queue);
    scheduleRun();
  }

  /** Forgets a connection that has closed. */
  void onClosed(RequestQueue queue) {
    ready.values().removeIf(queue::equals);
  }

  private void scheduleRun() {
    if (!runScheduled) {
      runScheduled = true;
      loop.execute(this::run);
    }
  }

  /** Passes on the outcomes that have come, and submits the requests for which there is room. */
  private void run() {
    runScheduled = false;
    while (!ended.isEmpty()) {
      ended.remove().deliverOutcome();
    }
    while (!ready.isEmpty() && submittedBytes < limits.submittedBytes()) {
      submitFrom(ready.pollFirstEntry().getValue());
    }
    reader.flush();
    writer.flush();
  }

  /** Submits a connection's requests while there is room, and no other has an older one. */
  private void submitFrom(RequestQueue queue) {
    queue.failRequestsTooLateToSubmit(clock.elapsedMillis());
    if (!queue.hasUnsubmitted()) {
      return;
    }
    SubmittedCall inFlight = queue.oldestCall();
    boolean mayUseReader = !queue.hasUnsubmittedWrite()
        && (inFlight == null || inFlight.client.equals(reader))
        // A write with an unknown outcome is promised to run before later commands, if it runs.
        && lastUnknownWrite <= lastWriterResult
        // Reads that must be ordered anyway are cheaper in the writer's envelopes.
        && reader.triesOneRoundReads();
    ClusterClient client = mayUseReader ? reader : writer;
    if (inFlight != null && !inFlight.client.equals(client)) {
      queue.withdrawReads();
    }
    long oldestOfOthers = ready.isEmpty() ? Long.MAX_VALUE : ready.firstKey();
    while (queue.hasUnsubmitted()) {
      if (submittedBytes >= limits.submittedBytes() || queue.oldestUnsubmitted() > oldestOfOthers) {
        ready.put(queue.oldestUnsubmitted(), queue);
        return;
      }
      queue.submitNext(operation -> {
        SubmittedCall call = new SubmittedCall(client, operation, queue);
        submittedBytes += call.cost;
        client.call(operation, call::onOutcome);
        return call;
      });
    }
  }

  /**
   * A call to the cluster. It is in flight until it has an outcome, even if its request has ended.
   */
  final class SubmittedCall {
    private final long number = ++lastCall;
    private final ClusterClient client;
    private final boolean writes;
    private final int cost;

    /**
     * The queue of the request, or null once nobody waits for the outcome. A call thus does not
     * keep a closed connection's memory reachable.
     */
    private @Nullable RequestQueue queue;

    private @Nullable CallOutcome outcome;

    private SubmittedCall(ClusterClient client, Operation operation, RequestQueue queue) {
      this.client = client;
      this.queue = queue;
      writes = operation.kind() == Operation.Kind.COMMAND;
      cost = CALL_OVERHEAD_BYTES + operation.payload().size();
    }

    /** Records that nobody waits for the outcome any longer. A write may still run. */
    void abandon() {
      queue = null;
      onOutcomeUnknown();
    }

    /** Keeps later reads behind this call, if it is a write. */
    void onOutcomeUnknown() {
      if (writes) {
        lastUnknownWrite = Math.max(lastUnknownWrite, number);
      }
    }

    private void onOutcome(CallOutcome result) {
      outcome = result;
      ended.add(this);
      scheduleRun();
    }

    private void deliverOutcome() {
      submittedBytes -= cost;
      if (outcome instanceof CallOutcome.Unknown) {
        onOutcomeUnknown();
      } else if (outcome instanceof CallOutcome.Done && client.equals(writer)) {
        lastWriterResult = Math.max(lastWriterResult, number);
      }
      if (queue != null) {
        queue.onOutcome(this, requireNonNull(outcome));
      }
    }
  }
}
