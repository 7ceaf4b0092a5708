package dev.tagma.internal.nfs;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import dev.tagma.Bytes;
import dev.tagma.client.NotExecutedException;
import dev.tagma.client.ServiceException;
import dev.tagma.internal.fs.FsRequest;
import dev.tagma.internal.fs.FsResponse;
import dev.tagma.internal.fs.NfsProcedure;
import dev.tagma.internal.fs.store.CallId;
import dev.tagma.internal.fs.store.NfsStatus;
import dev.tagma.internal.nfs.RetransmissionDetector.Verdict;
import dev.tagma.internal.text.RateLimitedLogger;
import dev.tagma.internal.text.Text;
import dev.tagma.internal.time.Clock;
import dev.tagma.internal.xdr.ByteSlice;
import dev.tagma.internal.xdr.XdrException;
import java.security.SecureRandom;
import java.util.ArrayDeque;
import java.util.Collection;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Forwards NFS calls to the cluster and returns their results, without ever blocking.
 *
 * <p>NFS has no error that means "outcome unknown", and a client treats every error as definite. So
 * while the cluster is unreachable, calls wait as they would for a server that is down, and are
 * sent again until the cluster answers. Only a request to mount the file system fails instead. The
 * service's duplicate request cache makes sure that each command runs only once.
 *
 * <p>Commands whose results share a bucket of that cache are sent one at a time, so that no command
 * evicts the result of another command that may have to be sent again. If a new call looks the same
 * as an earlier call, the service would take it for a retransmission. The forwarder then first
 * sends <i>fillers</i>: commands that fail, and only evict the earlier result. The cache thus holds
 * the result of the latest run, which a later retransmission gets through any gateway.
 */
@SuppressWarnings("FutureReturnValueIgnored") // The futures fail only after shutdown.
final class CallForwarder {
  /**
   * Sends requests to the cluster, with the same guarantees and exceptions as {@code TagmaClient}.
   */
  interface Backend {
    CompletableFuture<Bytes> call(Bytes request);
  }

  /** A call on an NFS client's connection that waits for its result. */
  interface Waiter {
    ReplyTracker.Arrival arrival();

    boolean isDisconnected();

    /**
     * Sends the result to the NFS client, and returns the record by which the reply's delivery is
     * tracked.
     */
    ReplyTracker.QueuedReply answer(Bytes result);

    /**
     * Reports that an attempt to have the cluster answer this call, or a command that it is queued
     * behind, has failed. The call has not ended: the forwarder sends the request again after a
     * pause, and the NFS client is told nothing. The client may therefore retransmit while it
     * waits.
     */
    void onClusterDelay();
  }

  /**
   * A queue of requests for the cluster, with a count of its bytes in flight. Commands and queries
   * each have their own lane, so that neither kind waits for the other.
   */
  private static final class Lane {
    final Backend backend;
    final Deque<PendingRequest> waiting = new ArrayDeque<>();
    long inFlightBytes;

    Lane(Backend backend) {
      this.backend = backend;
    }
  }

  /**
   * A request that the forwarder has accepted and not finished: an NFS client's call, or a sweep.
   */
  private static final class PendingRequest {
    final Lane lane;
    /** The size of the call plus the estimated size of its result. */
    final int costBytes;

    /** The call that waits for the result, or null for a sweep. */
    final @Nullable Waiter waiter;

    FsRequest request;
    /** Whether an attempt to send this command has ended with an unknown outcome. */
    boolean mayHaveRun;

    Verdict verdict = Verdict.UNSEEN;
    /**
     * Whether the cache may hold the result of an earlier call that looks the same, so that fillers
     * must still evict it before this command is sent.
     */
    boolean needsFillers;
    /**
     * Whether the request has entered its lane. A command does so only once the detector has
     * decided whether it is a retransmission.
     */
    boolean isEnqueued;

    /**
     * The result of a call with the same digest that was in progress when this call arrived, or
     * null. If this call is a retransmission, it gets that result without going to the cluster.
     */
    @Nullable
    Bytes earlierResult;

    PendingRequest(Lane lane, FsRequest request, int costBytes, @Nullable Waiter waiter) {
      this.lane = lane;
      this.request = request;
      this.costBytes = costBytes;
      this.waiter = waiter;
    }

    boolean isSweep() {
      return request.procedure() == NfsProcedure.SWEEP;
    }

    /** Returns the call id if this is an NFS client's command, and empty for a query or a sweep. */
    Optional<CallId> commandId() {
      return isSweep() ? Optional.empty() : request.id();
    }

    /**
     * Returns whether the request should still be sent. A call is dropped once its client has
     * disconnected, unless it may have run already. Such a call is completed, so that a late
     * retransmission finds its result.
     */
    boolean isNeeded() {
      return mayHaveRun || waiter == null || !waiter.isDisconnected();
    }
  }

  /**
   * For this long after the cluster has failed to answer, every command is marked as delayed,
   * because it may have waited in a queue or a socket throughout the outage. The mark makes the
   * service accept a cached result of any age, so that a late retransmission does not run again.
   */
  private static final long AFTER_OUTAGE_MILLIS = 60_000;

  /**
   * For this long after the gateway starts, the commands that a connection sends before it is first
   * idle are marked as delayed, so that the service accepts a cached result of any age for them.
   * Clients that waited for the gateway may still be reconnecting and retransmitting.
   */
  private static final long RECONNECT_MILLIS = 5 * 60_000;

  private final long startMillis = Clock.SYSTEM.elapsedMillis();
  private final Lane commands;
  private final Lane queries;
  private final ScheduledExecutorService loop;
  /** A lane sends no further request while it has at least this many bytes in flight. */
  private final long maxInFlightBytes;

  private final long retryMillis;
  private final RateLimitedLogger warnings;
  private final RetransmissionDetector detector;
  private final SecureRandom random = new SecureRandom();

  /**
   * The pending commands of each cache bucket that has any, in order of arrival. Only the first
   * command of a bucket is being checked for retransmission or sent, and the others wait for it.
   */
  private final Map<Integer, Deque<PendingRequest>> commandsByBucket = new HashMap<>();

  /**
   * The time until which every command is marked as delayed, after a failure to reach the cluster.
   */
  private long markDelayedUntilMillis = Long.MIN_VALUE;

  private boolean sweeping;
  /** Whether a sweep was requested while another sweep was in flight, and so must follow it. */
  private boolean sweepAgain;

  CallForwarder(
      Backend commands,
      Backend queries,
      ScheduledExecutorService loop,
      long maxInFlightBytes,
      long retryMillis,
      RateLimitedLogger warnings) {
    this.commands = new Lane(commands);
    this.queries = new Lane(queries);
    this.loop = loop;
    this.maxInFlightBytes = maxInFlightBytes;
    this.retryMillis = retryMillis;
    this.warnings = warnings;
    detector = new RetransmissionDetector(loop);
  }

  RetransmissionDetector detector() {
    return detector;
  }

  /**
   * Returns whether requests are queued in the procedure's lane because the lane has reached its
   * limit of bytes in flight.
   */
  boolean isBacklogged(NfsProcedure procedure) {
    return !laneOf(procedure).waiting.isEmpty();
  }

  /**
   * Accepts a request, and passes its result to the waiter once the cluster has answered.
   *
   * @param costBytes the size of the call plus the estimated size of its result
   */
  void send(FsRequest request, int costBytes, Waiter waiter) {
    PendingRequest pending =
        new PendingRequest(laneOf(request.procedure()), request, costBytes, waiter);
    if (pending.commandId().isEmpty()) {
      enqueue(pending);
      return;
    }
    Deque<PendingRequest> queue = commandsByBucket.computeIfAbsent(
        pending.commandId().get().resultBucket(), unused -> new ArrayDeque<>(1));
    queue.add(pending);
    if (queue.size() == 1) {
      classify(pending);
    }
  }

  /**
   * Sends SWEEP commands until the cluster has deleted all garbage blocks. Only one is in flight at
   * a time, so that clients' commands can run in between.
   */
  void sweep() {
    sweepAgain = sweeping;
    if (!sweeping) {
      sweeping = true;
      attempt(new PendingRequest(commands, FsRequest.sweep(), 0, null));
    }
  }

  /** Drops the calls of closed connections, unless they are in flight or may have run already. */
  void dropAbandonedCalls() {
    for (Deque<PendingRequest> queue : commandsByBucket.values()) {
      PendingRequest first = queue.element();
      queue.removeIf(pending -> !pending.equals(first) && !pending.isNeeded());
      if (!first.isEnqueued && !first.isNeeded()) {
        // This command must stay first in its bucket until it has been classified. Its memory
        // reservation ended with its connection, so its arguments are dropped now.
        FsRequest original = first.request;
        first.request = new FsRequest(
            original.procedure(), original.user(), original.id(), ByteSlice.of(Bytes.EMPTY));
      }
    }
    for (Lane lane : List.of(commands, queries)) {
      lane.waiting.stream().filter(pending -> !pending.isNeeded()).forEach(this::leaveBucket);
      lane.waiting.removeIf(pending -> !pending.isNeeded());
    }
  }

  /**
   * Finds out whether the first command of a bucket is a retransmission, and then drops it, answers
   * it with an earlier result, or queues it for the cluster.
   */
  private void classify(PendingRequest command) {
    Waiter waiter = requireNonNull(command.waiter);
    detector.classify(command.commandId().orElseThrow(), waiter.arrival(), verdict -> {
      command.verdict = verdict;
      command.needsFillers = verdict == Verdict.REPEAT;
      // A client that was cut off, for however long, retransmits as soon as it has reconnected. So
      // a possible retransmission among a connection's first calls may use a cached result of any
      // age.
      if (waiter.arrival().idleCount() == 0
          && (verdict == Verdict.RETRANSMISSION
              || Clock.SYSTEM.elapsedMillis() - startMillis < RECONNECT_MILLIS)) {
        command.request = command.request.asDelayed();
      }
      if (!command.isNeeded()) {
        leaveBucket(command);
      } else if (verdict == Verdict.RETRANSMISSION && command.earlierResult != null) {
        deliver(command, command.earlierResult);
        leaveBucket(command);
      } else {
        enqueue(command);
      }
    });
  }

  private void enqueue(PendingRequest pending) {
    pending.isEnqueued = true;
    pending.lane.waiting.add(pending);
    sendWaiting(pending.lane);
  }

  private Lane laneOf(NfsProcedure procedure) {
    return procedure.isCommand() ? commands : queries;
  }

  /**
   * Sends a lane's waiting requests, for as long as the lane is below its limit of bytes in flight.
   */
  private void sendWaiting(Lane lane) {
    while (!lane.waiting.isEmpty() && lane.inFlightBytes < maxInFlightBytes) {
      PendingRequest pending = lane.waiting.remove();
      lane.inFlightBytes += pending.costBytes;
      attempt(pending);
    }
  }

  /**
   * Sends a request to the cluster once. If it needs fillers, they are sent first, and the request
   * follows when all of them have completed.
   */
  private void attempt(PendingRequest pending) {
    if (pending.needsFillers) {
      CompletableFuture<?>[] fillers = Stream.generate(() -> sendFiller(pending))
          .limit(CallId.RESULTS_PER_BUCKET)
          .toArray(CompletableFuture<?>[]::new);
      whenDone(pending, CompletableFuture.allOf(fillers).thenApply(unused -> pending), filled -> {
        filled.needsFillers = false;
        attempt(filled);
      });
      return;
    }
    if (Clock.SYSTEM.elapsedMillis() < markDelayedUntilMillis) {
      pending.request = pending.request.asDelayed();
    }
    whenDone(
        pending,
        pending.lane.backend.call(pending.request.encode()).thenApply(FsResponse::decode),
        response -> onResponse(pending, response));
  }

  private CompletableFuture<Bytes> sendFiller(PendingRequest command) {
    byte[] digest = new byte[CallId.DIGEST_BYTES];
    random.nextBytes(digest);
    return commands.backend.call(
        FsRequest.filler(command.commandId().orElseThrow(), Bytes.of(digest)).encode());
  }

  private <T> void whenDone(PendingRequest pending, CompletableFuture<T> call, Consumer<T> then) {
    call.whenCompleteAsync(
        (value, failure) -> {
          if (failure == null) {
            then.accept(value);
          } else {
            onFailure(pending, requireNonNullElse(failure.getCause(), failure));
          }
        },
        loop);
  }

  private void onResponse(PendingRequest pending, FsResponse response) {
    if (response.progress() == FsResponse.Progress.UNFINISHED) {
      attempt(pending);
      return;
    }
    deliver(pending, response.result());
    finish(pending);
    if (response.progress() == FsResponse.Progress.LEFT_GARBAGE
        || (pending.isSweep() && sweepAgain)) {
      sweep();
    }
  }

  /**
   * Handles a failed attempt. A command that the client's role does not allow, a failure of the
   * service and any failure of a mount become NFS errors. After any other failure, the request is
   * sent again later.
   */
  private void onFailure(PendingRequest pending, Throwable failure) {
    NfsProcedure procedure = pending.request.procedure();
    if (failure instanceof NotExecutedException notExecuted && notExecuted.isDenied()) {
      answerWithError(pending, NfsStatus.ROFS);
    } else if (failure instanceof ServiceException || failure instanceof XdrException) {
      warnings.warn(
          "the cluster's service is not the file system, or has failed: " + Text.reason(failure));
      answerWithError(pending, NfsStatus.SERVERFAULT);
    } else if (procedure == NfsProcedure.MOUNT) {
      warnings.warn("a mount failed: " + Text.reason(failure));
      answerWithError(pending, NfsStatus.IO);
    } else {
      warnings.warn("calls wait for the cluster: " + Text.reason(failure));
      markDelayedUntilMillis = Clock.SYSTEM.elapsedMillis() + AFTER_OUTAGE_MILLIS;
      pending.mayHaveRun |= procedure.isCommand()
          && !pending.needsFillers
          && !(failure instanceof NotExecutedException);
      for (PendingRequest delayed : List.copyOf(withQueuedBehind(pending))) {
        if (delayed.waiter != null) {
          delayed.waiter.onClusterDelay();
        }
      }
      loop.schedule(() -> retry(pending), retryMillis, TimeUnit.MILLISECONDS);
    }
  }

  private void retry(PendingRequest pending) {
    if (pending.isNeeded()) {
      attempt(pending);
    } else {
      finish(pending);
    }
  }

  /**
   * Answers a call with an error that the gateway has made up, and that the replicas therefore have
   * not cached.
   */
  private void answerWithError(PendingRequest pending, NfsStatus status) {
    if (pending.waiter != null) {
      pending.waiter.answer(pending.request.procedure().failureResult(status));
    }
    finish(pending);
  }

  /**
   * Answers a call with the service's result. For a command, it also records the reply, and gives
   * the result to any queued command with the same digest.
   */
  private void deliver(PendingRequest pending, Bytes result) {
    if (pending.waiter == null) {
      return;
    }
    ReplyTracker.QueuedReply reply = pending.waiter.answer(result);
    pending.commandId().ifPresent(id -> {
      detector.remember(id, pending.verdict, reply);
      for (PendingRequest queued : withQueuedBehind(pending)) {
        if (queued.commandId().orElseThrow().digest().equals(id.digest())) {
          queued.earlierResult = result;
        }
      }
    });
  }

  /**
   * Ends a request that was in flight, which makes room in its lane and lets the next command of
   * its bucket start.
   */
  private void finish(PendingRequest pending) {
    sweeping &= !pending.isSweep();
    leaveBucket(pending);
    pending.lane.inFlightBytes -= pending.costBytes;
    sendWaiting(pending.lane);
  }

  /**
   * Returns a request that is in progress, together with any commands that are queued behind it in
   * its cache bucket.
   */
  private Collection<PendingRequest> withQueuedBehind(PendingRequest pending) {
    return pending
        .commandId()
        .<Collection<PendingRequest>>map(id -> commandsByBucket.get(id.resultBucket()))
        .orElse(List.of(pending));
  }

  /**
   * Removes a command from the head of its bucket's queue, and starts the next command there. For a
   * query or a sweep it does nothing.
   */
  private void leaveBucket(PendingRequest pending) {
    pending.commandId().map(CallId::resultBucket).ifPresent(bucket -> {
      Deque<PendingRequest> queue = requireNonNull(commandsByBucket.get(bucket));
      queue.remove();
      PendingRequest next = queue.peek();
      if (next == null) {
        commandsByBucket.remove(bucket);
      } else {
        loop.execute(() -> classify(next));
      }
    });
  }
}
