package dev.tagma.internal.redis;

import static java.util.Objects.requireNonNull;

import dev.tagma.Bytes;
import dev.tagma.internal.client.CallOutcome;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.kv.redis.RedisReply;
import dev.tagma.internal.kv.redis.RedisReplyCodec;
import dev.tagma.internal.kv.redis.RedisRequest;
import dev.tagma.internal.message.Operation;
import dev.tagma.internal.redis.command.RedisGatewayLimits;
import dev.tagma.internal.text.RateLimitedLogger;
import dev.tagma.internal.text.Text;
import dev.tagma.internal.time.Clock;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.Iterator;
import java.util.List;
import java.util.concurrent.Future;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * One connection's requests to the cluster that have not been answered. It makes sure that each
 * gets its replies or an error by its deadline. Deadlines never decrease along the queue, so one
 * timer serves all the requests.
 */
final class RequestQueue {
  private final RequestSubmitter submitter;
  private final ScheduledExecutorService loop;
  private final Clock clock;
  private final RedisGatewayLimits limits;
  private final CommandDeadlines deadlines;
  private final RateLimitedLogger warnings;

  /** The requests that the cluster has been asked to run, oldest first. */
  private final Deque<Request> submitted = new ArrayDeque<>();

  /** The later requests, oldest first. */
  private final Deque<Request> unsubmitted = new ArrayDeque<>();

  private int unsubmittedWrites;

  /** Whether the client has sent its last command, and so may not be waiting for the replies. */
  private boolean inputEnded;

  /** The deadline of the request that was added last. */
  private long latestDeadline = Long.MIN_VALUE;

  /**
   * A timer that is due no later than the oldest request's deadline. It is left to run out when
   * requests are answered, so a busy connection sets it only once in each timeout.
   */
  private @Nullable Future<?> timer;

  /** When the timer is due, or {@link Long#MAX_VALUE} if it is not set. */
  private long timerDueAt = Long.MAX_VALUE;

  private static final class Request {
    /** The place of this request in the order of arrival of all connections' requests. */
    final long number;

    final RedisRequest body;
    final boolean writes;
    final Consumer<List<RedisReply>> onReplies;
    final Consumer<RedisReply> onFailure;

    /** A time by {@link Clock#elapsedMillis}. */
    long deadline;

    /** Null until the request is submitted. */
    RequestSubmitter.@Nullable SubmittedCall call;

    Request(
        long number,
        RedisRequest body,
        Consumer<List<RedisReply>> onReplies,
        Consumer<RedisReply> onFailure) {
      this.number = number;
      this.body = body;
      this.onReplies = onReplies;
      this.onFailure = onFailure;
      writes = body.writes();
    }
  }

  RequestQueue(
      RedisGatewayContext gatewayContext,
      ScheduledExecutorService loop,
      CommandDeadlines deadlines) {
    submitter = gatewayContext.submitter();
    clock = gatewayContext.clock();
    limits = gatewayContext.limits();
    warnings = gatewayContext.warnings();
    this.loop = loop;
    this.deadlines = deadlines;
  }

  /**
   * Runs commands as one operation. By the deadline of the most recently parsed command, it passes
   * either their replies to {@code onReplies}, or a single error for all of them to
   * {@code onFailure}.
   */
  void add(
      RedisRequest body, Consumer<List<RedisReply>> onReplies, Consumer<RedisReply> onFailure) {
    Request request = new Request(submitter.nextRequestNumber(), body, onReplies, onFailure);
    long deadline = deadlines.nextDeadline(request.writes);
    // Replies are written in order. So earlier reads that were given later deadlines would delay
    // the reply to this write beyond its deadline, unless theirs are shortened.
    if (deadline < latestDeadline) {
      Stream.concat(submitted.stream(), unsubmitted.stream())
          .forEach(earlier -> earlier.deadline = Math.min(earlier.deadline, deadline));
    }
    latestDeadline = deadline;
    request.deadline = deadline;
    unsubmitted.add(request);
    unsubmittedWrites += request.writes ? 1 : 0;
    setTimerBy(deadline);
    if (unsubmitted.size() == 1) {
      submitter.onReady(this);
    }
  }

  /**
   * Records that the client has sent its last command. A client that gives up and closes its socket
   * looks the same as one that closes only its sending side. So the requests go on, but their
   * writes count as having an unknown outcome.
   */
  void onInputEnded() {
    inputEnded = true;
    submitted.forEach(request -> requireNonNull(request.call).onOutcomeUnknown());
  }

  /** Forgets all requests, because the connection has closed. Submitted ones may still run. */
  void close() {
    submitted.forEach(request -> requireNonNull(request.call).abandon());
    submitted.clear();
    unsubmitted.clear();
    unsubmittedWrites = 0;
    cancelTimer();
    submitter.onClosed(this);
  }

  boolean hasUnsubmitted() {
    return !unsubmitted.isEmpty();
  }

  /** Returns the number of the oldest unsubmitted request, of which there must be one. */
  long oldestUnsubmitted() {
    return unsubmitted.element().number;
  }

  boolean hasUnsubmittedWrite() {
    return unsubmittedWrites > 0;
  }

  /** Returns the call of the oldest submitted request, or null if there is none. */
  RequestSubmitter.@Nullable SubmittedCall oldestCall() {
    return submitted.isEmpty() ? null : submitted.element().call;
  }

  /** Fails the unsubmitted requests that have less than the minimum time left. */
  void failRequestsTooLateToSubmit(long now) {
    while (hasUnsubmitted() && unsubmitted.element().deadline - now < limits.minMillisLeft()) {
      fail(
          takeUnsubmitted(),
          ErrorReplies.notExecuted("waiting behind other commands used up " + describeTimeout()));
    }
  }

  /**
   * Has {@code submit} make the call for the oldest unsubmitted request, or fails that request if
   * it is too large for a call.
   */
  void submitNext(Function<Operation, RequestSubmitter.SubmittedCall> submit) {
    Request request = takeUnsubmitted();
    Bytes payload = new Encoder().value(request.body).toBytes();
    // The parser limits a command's words, but a SCAN also carries the key of its cursor.
    if (payload.size() > Limits.PAYLOAD_BYTES) {
      fail(
          request,
          ErrorReplies.notExecuted(
              Limits.overLimitMessage("a request", payload.size(), Limits.PAYLOAD_BYTES)));
      return;
    }
    RequestSubmitter.SubmittedCall call = submit.apply(
        new Operation(request.writes ? Operation.Kind.COMMAND : Operation.Kind.QUERY, payload));
    request.call = call;
    submitted.add(request);
    if (inputEnded) {
      call.onOutcomeUnknown();
    }
  }

  /** Abandons the calls in flight, which must all be reads, so that they are submitted again. */
  void withdrawReads() {
    while (!submitted.isEmpty()) {
      Request read = submitted.removeLast();
      requireNonNull(read.call).abandon();
      read.call = null;
      unsubmitted.addFirst(read);
    }
  }

  /** Ends the request of a call that has not been abandoned. */
  void onOutcome(RequestSubmitter.SubmittedCall call, CallOutcome outcome) {
    Request request = takeSubmitted(call);
    if (outcome instanceof CallOutcome.Done done) {
      complete(request, done.result());
    } else {
      fail(request, ErrorReplies.of(outcome));
    }
  }

  private Request takeUnsubmitted() {
    Request request = unsubmitted.remove();
    unsubmittedWrites -= request.writes ? 1 : 0;
    return request;
  }

  /** Removes and returns the request of a call, which is normally the oldest request. */
  private Request takeSubmitted(RequestSubmitter.SubmittedCall call) {
    Iterator<Request> each = submitted.iterator();
    Request request = each.next();
    while (!call.equals(request.call)) {
      request = each.next();
    }
    each.remove();
    return request;
  }

  private void complete(Request request, Bytes result) {
    List<RedisReply> replies;
    try {
      replies = Decoder.decode(result, RedisReplyCodec::read);
      MalformedException.require(
          replies.size() == request.body.commands().size() || RedisReplyCodec.isRefusal(replies),
          "replies are missing");
    } catch (MalformedException e) {
      fail(request, ErrorReplies.outcomeUnknown(Text.reason(e)));
      return;
    }
    if (RedisReplyCodec.isRefusal(replies)) {
      fail(request, replies.get(0));
    } else {
      deadlines.onClusterAnswered();
      request.onReplies.accept(replies);
    }
  }

  private void fail(Request request, RedisReply failure) {
    // Log the failure too, because some clients ignore replies, as Spring does when it clears a
    // cache.
    if (failure instanceof RedisReply.Failure error) {
      warnings.warn(
          request.body.commands().get(0).verb() + " failed: " + Text.printable(error.text()));
    }
    request.onFailure.accept(failure);
  }

  private void setTimerBy(long deadline) {
    if (deadline < timerDueAt) {
      cancelTimer();
      timerDueAt = deadline;
      timer = loop.schedule(this::onTimer, deadline - clock.elapsedMillis(), TimeUnit.MILLISECONDS);
    }
  }

  private void cancelTimer() {
    if (timer != null) {
      timer.cancel(false);
    }
    timer = null;
    timerDueAt = Long.MAX_VALUE;
  }

  /**
   * Fails the requests that have reached their deadlines. Only a write that was submitted has an
   * unknown outcome: an unsubmitted request never runs, and a read has no effect.
   */
  private void onTimer() {
    timer = null;
    timerDueAt = Long.MAX_VALUE;
    long now = clock.elapsedMillis();
    while (!submitted.isEmpty() && submitted.element().deadline <= now) {
      RequestSubmitter.SubmittedCall call = requireNonNull(oldestCall());
      call.abandon();
      Request request = takeSubmitted(call);
      String reason = "the cluster did not answer within " + describeTimeout();
      fail(
          request,
          request.writes ? ErrorReplies.outcomeUnknown(reason) : ErrorReplies.notExecuted(reason));
    }
    failRequestsTooLateToSubmit(now);
    Request oldest = submitted.isEmpty() ? unsubmitted.peek() : submitted.peek();
    if (oldest != null) {
      setTimerBy(oldest.deadline);
    }
  }

  private String describeTimeout() {
    return "the gateway's --timeout of " + limits.timeoutMillis() + " ms";
  }
}
