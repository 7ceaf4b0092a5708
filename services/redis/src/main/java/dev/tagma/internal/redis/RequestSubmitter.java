package dev.tagma.internal.redis;

import static java.util.Objects.requireNonNull;

import dev.tagma.Bytes;
import dev.tagma.client.NotExecutedException;
import dev.tagma.client.ServiceException;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.kv.redis.RedisReply;
import dev.tagma.internal.kv.redis.RedisReplyCodec;
import dev.tagma.internal.kv.redis.RedisRequest;
import dev.tagma.internal.redis.command.RedisGatewayLimits;
import dev.tagma.internal.time.Clock;
import io.netty.channel.Channel;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import java.util.function.Predicate;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * Submits the requests of all connections to the cluster, in the order of their arrival, and makes
 * sure that each gets its replies or an error by its deadline. It never blocks: requests beyond
 * {@link RedisGatewayLimits#submittedBytes} wait in a queue here.
 */
final class RequestSubmitter {
  /**
   * The estimated memory of a call to the cluster in addition to its encoded request. Charging it
   * also limits the number of small calls in flight.
   */
  private static final int CALL_OVERHEAD_BYTES = 512;

  /** The prefix of the service's error when a request exceeds a limit. Clients are not shown it. */
  private static final String LIMIT_ERROR_PREFIX = IllegalArgumentException.class.getName() + ": ";

  /** Matches the TLS alerts with which a replica rejects a client key that it does not know. */
  private static final Pattern REFUSED_KEY =
      Pattern.compile("(?i)bad_certificate|certificate_unknown");

  private final Backend backend;
  private final Executor loop;
  private final Clock clock;
  private final RedisGatewayLimits limits;

  /** The requests that have not been sent to the cluster yet, by id, oldest first. */
  private final Map<Long, PendingRequest> waiting = new LinkedHashMap<>();

  /**
   * The requests that have been sent and not answered, by id. A call's callback holds only the id,
   * so that an outstanding call does not keep a closed connection's memory reachable.
   */
  private final Map<Long, PendingRequest> sent = new HashMap<>();

  private long lastId;
  /** The bytes of the calls in flight, including calls whose requests have timed out here. */
  private long submittedBytes;

  /**
   * The cluster as the gateway calls it, with the guarantees of {@code TagmaClient}. Tests replace
   * it by a service in memory.
   */
  interface Backend {
    CompletableFuture<Bytes> call(Bytes request, boolean writes);
  }

  /** A request that has not been answered, with its deadline's timer and its callbacks. */
  private record PendingRequest(
      Channel channel,
      RedisRequest body,
      long deadline,
      Future<?> timer,
      Consumer<List<RedisReply>> onReplies,
      Consumer<RedisReply> onFailure) {}

  RequestSubmitter(Backend backend, Executor loop, Clock clock, RedisGatewayLimits limits) {
    this.backend = backend;
    this.loop = loop;
    this.clock = clock;
    this.limits = limits;
  }

  /**
   * Runs commands as one operation. By the deadline, it passes either their replies to
   * {@code onReplies}, or a single error for all of them to {@code onFailure}.
   *
   * @param deadline a time by {@link Clock#elapsedMillis}
   * @return the request's id, which is above 0
   */
  long send(
      Channel channel,
      RedisRequest body,
      long deadline,
      Consumer<List<RedisReply>> onReplies,
      Consumer<RedisReply> onFailure) {
    long id = ++lastId;
    waiting.put(
        id,
        new PendingRequest(
            channel, body, deadline, scheduleTimeout(channel, id, deadline), onReplies, onFailure));
    submitWaiting();
    return id;
  }

  /**
   * Makes a request time out earlier, at {@code deadline}. It does nothing if the request has
   * ended, or if its deadline is not later than that.
   */
  void shortenDeadline(long id, long deadline) {
    Map<Long, PendingRequest> requests = sent.containsKey(id) ? sent : waiting;
    PendingRequest old = requests.get(id);
    if (old != null && old.deadline() > deadline) {
      old.timer().cancel(false);
      Future<?> timer = scheduleTimeout(old.channel(), id, deadline);
      requests.put(
          id,
          new PendingRequest(
              old.channel(), old.body(), deadline, timer, old.onReplies(), old.onFailure()));
    }
  }

  /**
   * Forgets all requests of a connection that has closed. Requests that were already sent to the
   * cluster may still run.
   */
  void cancelAll(Channel channel) {
    Predicate<PendingRequest> cancelIfOfChannel = request -> {
      boolean isOfChannel = request.channel().equals(channel);
      if (isOfChannel) {
        request.timer().cancel(false);
      }
      return isOfChannel;
    };
    waiting.values().removeIf(cancelIfOfChannel);
    sent.values().removeIf(cancelIfOfChannel);
  }

  private Future<?> scheduleTimeout(Channel channel, long id, long deadline) {
    return channel
        .eventLoop()
        .schedule(() -> onDeadline(id), millisUntil(deadline), TimeUnit.MILLISECONDS);
  }

  /**
   * Fails a request at its deadline. Only a write that was sent has an unknown outcome: an unsent
   * request never runs, and a read has no effect.
   */
  private void onDeadline(long id) {
    PendingRequest unsent = waiting.remove(id);
    if (unsent != null) {
      failUnsent(unsent);
    }
    PendingRequest request = sent.remove(id);
    if (request != null) {
      String reason = "the cluster did not answer within " + describeTimeout();
      request
          .onFailure()
          .accept(
              request.body().writes()
                  ? outcomeUnknown(reason)
                  : RedisReply.error("not executed: " + reason));
    }
  }

  private void failUnsent(PendingRequest request) {
    request.timer().cancel(false);
    request
        .onFailure()
        .accept(RedisReply.error(
            "not executed: waiting behind other commands used up " + describeTimeout()));
  }

  private String describeTimeout() {
    return "the gateway's --timeout of " + limits.timeoutMillis() + " ms";
  }

  private long millisUntil(long deadline) {
    return deadline - clock.elapsedMillis();
  }

  @SuppressWarnings("FutureReturnValueIgnored") // It fails only after shutdown.
  private void submitWaiting() {
    while (!waiting.isEmpty() && submittedBytes < limits.submittedBytes()) {
      long id = waiting.keySet().iterator().next();
      PendingRequest request = requireNonNull(waiting.remove(id));
      if (millisUntil(request.deadline()) < limits.minMillisLeft()) {
        failUnsent(request);
        continue;
      }
      Bytes encoded = new Encoder().value(request.body()).toBytes();
      int cost = CALL_OVERHEAD_BYTES + encoded.size();
      submittedBytes += cost;
      sent.put(id, request);
      backend
          .call(encoded, request.body().writes())
          .whenCompleteAsync((result, failure) -> onCallEnded(id, cost, result, failure), loop);
    }
  }

  private void onCallEnded(long id, int cost, Bytes result, @Nullable Throwable failure) {
    submittedBytes -= cost;
    PendingRequest request = sent.remove(id);
    if (request != null) {
      request.timer().cancel(false);
      complete(request, result, failure);
    }
    submitWaiting();
  }

  private static void complete(PendingRequest request, Bytes result, @Nullable Throwable failure) {
    if (failure != null) {
      request.onFailure().accept(toErrorReply(failure));
      return;
    }
    List<RedisReply> replies;
    try {
      replies = Decoder.decode(result, RedisReplyCodec::read);
      MalformedException.require(
          replies.size() == request.body().commands().size() || RedisReplyCodec.isRefusal(replies),
          "replies are missing");
    } catch (MalformedException e) {
      request.onFailure().accept(toErrorReply(e));
      return;
    }
    if (RedisReplyCodec.isRefusal(replies)) {
      request.onFailure().accept(replies.get(0));
    } else {
      request.onReplies().accept(replies);
    }
  }

  /**
   * Turns a failed call into a Redis error. Only {@link NotExecutedException} and
   * {@link ServiceException} guarantee that the request had no effect, so every other failure is
   * reported as {@code OUTCOMEUNKNOWN}.
   */
  private static RedisReply toErrorReply(Throwable failure) {
    String reason = String.valueOf(failure.getMessage());
    if (failure instanceof NotExecutedException notExecuted) {
      if (notExecuted.isDenied()) {
        return new RedisReply.Failure(
            "READONLY the gateway's client folder may only read; start it with one that may write");
      }
      return RedisReply.error(
          REFUSED_KEY.matcher(reason).find()
              ? "not executed: a replica refuses the key of the gateway's client folder, which may have been revoked ("
                  + reason + ")"
              : reason);
    }
    if (failure instanceof ServiceException) {
      return RedisReply.error("not executed: " + reason.replace(LIMIT_ERROR_PREFIX, ""));
    }
    return outcomeUnknown(reason);
  }

  private static RedisReply outcomeUnknown(String reason) {
    return new RedisReply.Failure(
        "OUTCOMEUNKNOWN the command may have run, or may yet run once (" + reason + ")");
  }
}
