package dev.tagma.internal.nfs;

import static java.util.Objects.requireNonNullElse;

import dev.tagma.Bytes;
import dev.tagma.client.NotExecutedException;
import dev.tagma.client.ServiceException;
import dev.tagma.internal.fs.Procedure;
import dev.tagma.internal.fs.Request;
import dev.tagma.internal.fs.Response;
import dev.tagma.internal.fs.Status;
import dev.tagma.internal.util.Clock;
import dev.tagma.internal.util.Text;
import dev.tagma.internal.util.Warnings;
import dev.tagma.internal.xdr.XdrException;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;

/**
 * Gets each call its result from the cluster, without ever blocking.
 *
 * <p>NFS has no error that says "unknown", and a client takes any error as final. So while the
 * cluster is away, calls wait as they would for a server that is down, and are sent again and
 * again. The service sees to it that they run once.
 */
@SuppressWarnings("FutureReturnValueIgnored") // Those fail only once the gateway has closed.
final class Relay {
  /** The cluster, with the promises of {@link TagmaClient}. */
  interface Backend {
    CompletableFuture<Bytes> call(Bytes request);
  }

  /** Who waits for a result. */
  interface Waiter {
    boolean isGone();

    void answer(Bytes result);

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

  /** A call and its retransmissions. */
  private static final class Errand {
    final Lane lane;
    final int cost;
    final List<Waiter> waiters = new ArrayList<>();
    Request request;
    boolean mayHaveRun;

    Errand(Lane lane, Request request, int cost) {
      this.lane = lane;
      this.request = request;
      this.cost = cost;
    }

    boolean isSweep() {
      return request.procedure() == Procedure.SWEEP;
    }

    /** One that may have run is seen through, so that a late retransmission finds its result. */
    boolean isWanted() {
      waiters.removeIf(Waiter::isGone);
      return mayHaveRun || isSweep() || !waiters.isEmpty();
    }
  }

  /**
   * For so long after a failure, calls may have lain in a queue or a socket throughout an outage.
   */
  private static final long AFTERMATH_MILLIS = 60_000;

  private final Lane commands;
  private final Lane queries;
  private final ScheduledExecutorService loop;
  private final long laneBytes;
  private final long retryMillis;
  private final Warnings warnings;
  private final Map<Bytes, Errand> changes = new HashMap<>();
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
  }

  boolean isBacklogged(Procedure procedure) {
    return !laneOf(procedure).waiting.isEmpty();
  }

  /** Takes a request, which with its result may take so many bytes. */
  void send(Request request, int cost, Waiter waiter) {
    Errand earlier = request.id().map(id -> changes.get(id.digest())).orElse(null);
    if (earlier != null) {
      earlier.waiters.removeIf(Waiter::isGone);
      earlier.waiters.add(waiter);
      return;
    }
    Errand errand = new Errand(laneOf(request.procedure()), request, cost);
    errand.waiters.add(waiter);
    request.id().ifPresent(id -> changes.put(id.digest(), errand));
    errand.lane.waiting.add(errand);
    admit(errand.lane);
  }

  /**
   * Has the garbage deleted, by one command after another, so that users' commands come between.
   */
  void sweep() {
    sweepAgain = sweeping;
    if (!sweeping) {
      sweeping = true;
      attempt(new Errand(commands, Request.sweep(), 0));
    }
  }

  /** Forgets the calls of closed connections that have not been sent. */
  void dropUnwanted() {
    for (Lane lane : List.of(commands, queries)) {
      lane.waiting.stream().filter(errand -> !errand.isWanted()).forEach(this::forget);
      lane.waiting.removeIf(errand -> !errand.isWanted());
    }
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
    if (Clock.SYSTEM.elapsedMillis() < delayedUntil) {
      errand.request = errand.request.delayed();
    }
    errand
        .lane
        .backend
        .call(errand.request.encode())
        .thenApply(Response::decode)
        .whenCompleteAsync(
            (response, failure) -> {
              if (failure == null) {
                answered(errand, response);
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
    finish(errand, response.result());
    if (response.progress() == Response.Progress.LEFT_GARBAGE || (errand.isSweep() && sweepAgain)) {
      sweep();
    }
  }

  private void failed(Errand errand, Throwable failure) {
    Procedure procedure = errand.request.procedure();
    if (failure instanceof NotExecutedException not && not.isDenied()) {
      finish(errand, procedure.failure(Status.ROFS));
    } else if (failure instanceof ServiceException || failure instanceof XdrException) {
      warnings.warn(
          "the cluster's service is not the file system, or has failed: " + Text.reason(failure));
      finish(errand, procedure.failure(Status.SERVERFAULT));
    } else if (procedure == Procedure.MOUNT) {
      warnings.warn("a mount failed: " + Text.reason(failure));
      finish(errand, procedure.failure(Status.IO));
    } else {
      warnings.warn("calls wait for the cluster: " + Text.reason(failure));
      delayedUntil = Clock.SYSTEM.elapsedMillis() + AFTERMATH_MILLIS;
      errand.mayHaveRun |= procedure.changes() && !(failure instanceof NotExecutedException);
      List.copyOf(errand.waiters).forEach(Waiter::onDelay);
      loop.schedule(() -> retry(errand), retryMillis, TimeUnit.MILLISECONDS);
    }
  }

  private void retry(Errand errand) {
    if (errand.isWanted()) {
      attempt(errand);
    } else {
      finish(errand, Bytes.EMPTY);
    }
  }

  private void finish(Errand errand, Bytes result) {
    sweeping &= !errand.isSweep();
    forget(errand);
    errand.lane.busyBytes -= errand.cost;
    admit(errand.lane);
    errand.waiters.forEach(waiter -> waiter.answer(result));
  }

  private void forget(Errand errand) {
    errand.request.id().ifPresent(id -> changes.remove(id.digest(), errand));
  }
}
