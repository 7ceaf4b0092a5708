package dev.tagma.internal.nfs;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import dev.tagma.Bytes;
import dev.tagma.client.NotExecutedException;
import dev.tagma.client.ServiceException;
import dev.tagma.internal.fs.CallId;
import dev.tagma.internal.fs.Procedure;
import dev.tagma.internal.fs.Request;
import dev.tagma.internal.fs.Response;
import dev.tagma.internal.fs.Status;
import dev.tagma.internal.nfs.Repeats.Verdict;
import dev.tagma.internal.util.Clock;
import dev.tagma.internal.util.Text;
import dev.tagma.internal.util.Warnings;
import dev.tagma.internal.xdr.Span;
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
 * Gets each call its result from the cluster, without ever blocking.
 *
 * <p>NFS has no error that says "unknown", and a client takes any error as final. So while the
 * cluster is away, calls wait as they would for a server that is down, and are sent again and
 * again. The service sees to it that they run once, by keeping the latest results.
 *
 * <p>Changes whose results share a place go one at a time, so that none pushes out the result of
 * another that may be sent again. Before a new call that the service would take for a
 * retransmission, fillers push the earlier result out. The replicas then hold the result of the
 * latest run, which a retransmission to any later gateway gets.
 */
@SuppressWarnings("FutureReturnValueIgnored") // Those fail only once the gateway has closed.
final class Relay {
  /** The cluster, with the promises of {@link TagmaClient}. */
  interface Backend {
    CompletableFuture<Bytes> call(Bytes request);
  }

  /** Who waits for a result. */
  interface Waiter {
    Receipts.Arrival arrival();

    boolean isGone();

    Receipts.Reply answer(Bytes result);

    /** Is told each time that the cluster has not answered. */
    void onDelay();
  }

  /** Commands or queries. Neither waits for the other. */
  private static final class Lane {
    final Backend backend;
    final Deque<Errand> waiting = new ArrayDeque<>();
    long busyBytes;

    Lane(Backend backend) {
      this.backend = backend;
    }
  }

  /** A call, or a sweep. */
  private static final class Errand {
    final Lane lane;
    final int cost;

    /** Is null for a sweep. */
    final @Nullable Waiter waiter;

    Request request;
    boolean mayHaveRun;
    Verdict verdict = Verdict.UNSEEN;
    boolean needsFillers;
    boolean isEnqueued;

    /** The result of a call that looks the same, and was under way when this one came. */
    @Nullable
    Bytes earlierResult;

    Errand(Lane lane, Request request, int cost, @Nullable Waiter waiter) {
      this.lane = lane;
      this.request = request;
      this.cost = cost;
      this.waiter = waiter;
    }

    boolean isSweep() {
      return request.procedure() == Procedure.SWEEP;
    }

    /** Returns the id of a client's change. */
    Optional<CallId> id() {
      return isSweep() ? Optional.empty() : request.id();
    }

    /** One that may have run is seen through, so that a late retransmission finds its result. */
    boolean isWanted() {
      return mayHaveRun || waiter == null || !waiter.isGone();
    }
  }

  /**
   * For so long after a failure, calls may have lain in a queue or a socket throughout an outage.
   */
  private static final long AFTERMATH_MILLIS = 60_000;

  /** For so long after the gateway starts, clients that waited for it may still reconnect. */
  private static final long RECONNECT_MILLIS = 5 * 60_000;

  private final long startMillis = Clock.SYSTEM.elapsedMillis();
  private final Lane commands;
  private final Lane queries;
  private final ScheduledExecutorService loop;
  private final long laneBytes;
  private final long retryMillis;
  private final Warnings warnings;
  private final Repeats repeats;
  private final SecureRandom random = new SecureRandom();

  /** The changes of each place that has any. The first is under way. */
  private final Map<Integer, Deque<Errand>> changes = new HashMap<>();

  private long delayedUntil = Long.MIN_VALUE;
  private boolean sweeping;
  private boolean sweepAgain;

  Relay(
      Backend commands,
      Backend queries,
      ScheduledExecutorService loop,
      long laneBytes,
      long retryMillis,
      Warnings warnings) {
    this.commands = new Lane(commands);
    this.queries = new Lane(queries);
    this.loop = loop;
    this.laneBytes = laneBytes;
    this.retryMillis = retryMillis;
    this.warnings = warnings;
    repeats = new Repeats(loop);
  }

  Repeats repeats() {
    return repeats;
  }

  boolean isBacklogged(Procedure procedure) {
    return !laneOf(procedure).waiting.isEmpty();
  }

  /** Takes a request, which with its result may take so many bytes. */
  void send(Request request, int cost, Waiter waiter) {
    Errand errand = new Errand(laneOf(request.procedure()), request, cost, waiter);
    if (errand.id().isEmpty()) {
      enqueue(errand);
      return;
    }
    Deque<Errand> queue =
        changes.computeIfAbsent(errand.id().get().resultPlace(), unused -> new ArrayDeque<>(1));
    queue.add(errand);
    if (queue.size() == 1) {
      judge(errand);
    }
  }

  /**
   * Has the garbage deleted, by one command after another, so that users' commands come between.
   */
  void sweep() {
    sweepAgain = sweeping;
    if (!sweeping) {
      sweeping = true;
      attempt(new Errand(commands, Request.sweep(), 0, null));
    }
  }

  /** Forgets the calls of closed connections that have not been sent. */
  void dropUnwanted() {
    for (Deque<Errand> queue : changes.values()) {
      Errand first = queue.element();
      queue.removeIf(errand -> !errand.equals(first) && !errand.isWanted());
      if (!first.isEnqueued && !first.isWanted()) {
        // It keeps its place until its verdict, but its memory has gone with its connection.
        Request whole = first.request;
        first.request =
            new Request(whole.procedure(), whole.user(), whole.id(), Span.of(Bytes.EMPTY));
      }
    }
    for (Lane lane : List.of(commands, queries)) {
      lane.waiting.stream().filter(errand -> !errand.isWanted()).forEach(this::leavePlace);
      lane.waiting.removeIf(errand -> !errand.isWanted());
    }
  }

  private void judge(Errand change) {
    Waiter waiter = requireNonNull(change.waiter);
    repeats.judge(change.id().orElseThrow(), waiter.arrival(), verdict -> {
      change.verdict = verdict;
      change.needsFillers = verdict == Verdict.REPEAT;
      // A client that was cut off for any time retransmits first thing on its new connection.
      if (waiter.arrival().idleCount() == 0
          && (verdict == Verdict.RETRANSMISSION
              || Clock.SYSTEM.elapsedMillis() - startMillis < RECONNECT_MILLIS)) {
        change.request = change.request.delayed();
      }
      if (!change.isWanted()) {
        leavePlace(change);
      } else if (verdict == Verdict.RETRANSMISSION && change.earlierResult != null) {
        deliver(change, change.earlierResult);
        leavePlace(change);
      } else {
        enqueue(change);
      }
    });
  }

  private void enqueue(Errand errand) {
    errand.isEnqueued = true;
    errand.lane.waiting.add(errand);
    admit(errand.lane);
  }

  private Lane laneOf(Procedure procedure) {
    return procedure.changes() ? commands : queries;
  }

  private void admit(Lane lane) {
    while (!lane.waiting.isEmpty() && lane.busyBytes < laneBytes) {
      Errand errand = lane.waiting.remove();
      lane.busyBytes += errand.cost;
      attempt(errand);
    }
  }

  private void attempt(Errand errand) {
    if (errand.needsFillers) {
      CompletableFuture<?>[] fillers = Stream.generate(() -> sendFiller(errand))
          .limit(CallId.RESULTS_PER_PLACE)
          .toArray(CompletableFuture<?>[]::new);
      whenDone(errand, CompletableFuture.allOf(fillers).thenApply(unused -> errand), filled -> {
        filled.needsFillers = false;
        attempt(filled);
      });
      return;
    }
    if (Clock.SYSTEM.elapsedMillis() < delayedUntil) {
      errand.request = errand.request.delayed();
    }
    whenDone(
        errand,
        errand.lane.backend.call(errand.request.encode()).thenApply(Response::decode),
        response -> answered(errand, response));
  }

  private CompletableFuture<Bytes> sendFiller(Errand change) {
    byte[] digest = new byte[CallId.DIGEST_BYTES];
    random.nextBytes(digest);
    return commands.backend.call(
        Request.filler(change.id().orElseThrow(), Bytes.of(digest)).encode());
  }

  private <T> void whenDone(Errand errand, CompletableFuture<T> call, Consumer<T> then) {
    call.whenCompleteAsync(
        (value, failure) -> {
          if (failure == null) {
            then.accept(value);
          } else {
            failed(errand, requireNonNullElse(failure.getCause(), failure));
          }
        },
        loop);
  }

  private void answered(Errand errand, Response response) {
    if (response.progress() == Response.Progress.UNFINISHED) {
      attempt(errand);
      return;
    }
    deliver(errand, response.result());
    finish(errand);
    if (response.progress() == Response.Progress.LEFT_GARBAGE || (errand.isSweep() && sweepAgain)) {
      sweep();
    }
  }

  private void failed(Errand errand, Throwable failure) {
    Procedure procedure = errand.request.procedure();
    if (failure instanceof NotExecutedException not && not.isDenied()) {
      refuse(errand, Status.ROFS);
    } else if (failure instanceof ServiceException || failure instanceof XdrException) {
      warnings.warn(
          "the cluster's service is not the file system, or has failed: " + Text.reason(failure));
      refuse(errand, Status.SERVERFAULT);
    } else if (procedure == Procedure.MOUNT) {
      warnings.warn("a mount failed: " + Text.reason(failure));
      refuse(errand, Status.IO);
    } else {
      warnings.warn("calls wait for the cluster: " + Text.reason(failure));
      delayedUntil = Clock.SYSTEM.elapsedMillis() + AFTERMATH_MILLIS;
      errand.mayHaveRun |=
          procedure.changes() && !errand.needsFillers && !(failure instanceof NotExecutedException);
      for (Errand delayed : List.copyOf(withFollowers(errand))) {
        if (delayed.waiter != null) {
          delayed.waiter.onDelay();
        }
      }
      loop.schedule(() -> retry(errand), retryMillis, TimeUnit.MILLISECONDS);
    }
  }

  private void retry(Errand errand) {
    if (errand.isWanted()) {
      attempt(errand);
    } else {
      finish(errand);
    }
  }

  /** Answers with an error that the replicas have not kept. */
  private void refuse(Errand errand, Status status) {
    if (errand.waiter != null) {
      errand.waiter.answer(errand.request.procedure().failure(status));
    }
    finish(errand);
  }

  /** Answers with the service's result. */
  private void deliver(Errand errand, Bytes result) {
    if (errand.waiter == null) {
      return;
    }
    Receipts.Reply reply = errand.waiter.answer(result);
    errand.id().ifPresent(id -> {
      repeats.remember(id, errand.verdict, reply);
      for (Errand follower : withFollowers(errand)) {
        if (follower.id().orElseThrow().digest().equals(id.digest())) {
          follower.earlierResult = result;
        }
      }
    });
  }

  private void finish(Errand errand) {
    sweeping &= !errand.isSweep();
    leavePlace(errand);
    errand.lane.busyBytes -= errand.cost;
    admit(errand.lane);
  }

  /** Returns an errand that is under way, and the changes that wait for it. */
  private Collection<Errand> withFollowers(Errand errand) {
    return errand
        .id()
        .<Collection<Errand>>map(id -> changes.get(id.resultPlace()))
        .orElse(List.of(errand));
  }

  private void leavePlace(Errand errand) {
    errand.id().map(CallId::resultPlace).ifPresent(place -> {
      Deque<Errand> queue = requireNonNull(changes.get(place));
      queue.remove();
      Errand next = queue.peek();
      if (next == null) {
        changes.remove(place);
      } else {
        loop.execute(() -> judge(next));
      }
    });
  }
}
