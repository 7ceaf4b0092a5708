package dev.tagma.internal.redis;

import static java.util.Objects.requireNonNull;

import dev.tagma.Bytes;
import dev.tagma.client.NotExecutedException;
import dev.tagma.client.ServiceException;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.kv.redis.RedisRequest;
import dev.tagma.internal.kv.redis.Replies;
import dev.tagma.internal.kv.redis.Reply;
import dev.tagma.internal.util.Clock;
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
 * Sends requests to the cluster in the order in which they come, without ever blocking, and ends
 * each by its deadline.
 */
final class Store {
  /** What a call is taken to cost beside its bytes, which also bounds how many there are. */
  private static final int CALL_OVERHEAD_BYTES = 512;

  private static final String OVER_A_LIMIT = IllegalArgumentException.class.getName() + ": ";

  /** The TLS alerts with which a replica turns away a key that it does not know. */
  private static final Pattern REFUSED_KEY =
      Pattern.compile("(?i)bad_certificate|certificate_unknown");

  private final Backend backend;
  private final Executor loop;
  private final Bounds bounds;

  /** Requests that have not been sent, by number and oldest first. */
  private final Map<Long, Request> waiting = new LinkedHashMap<>();

  /** Calls refer to these by number, so that none keeps a closed connection's memory in use. */
  private final Map<Long, Request> sent = new HashMap<>();

  private long lastId;
  private long submitted;

  /** The cluster, with the promises of {@link TagmaClient}. */
  interface Backend {
    CompletableFuture<Bytes> call(Bytes request, boolean writes);
  }

  private record Request(
      Channel sender,
      RedisRequest body,
      long deadline,
      Future<?> timer,
      Consumer<List<Reply>> done,
      Consumer<Reply> failed) {}

  Store(Backend backend, Executor loop, Bounds bounds) {
    this.backend = backend;
    this.loop = loop;
    this.bounds = bounds;
  }

  /**
   * Runs commands as one operation. By the deadline, it gives their replies or one error for all.
   *
   * @param deadline a time of {@link Clock#elapsedMillis}
   * @return the request's number, which is above 0
   */
  long send(
      Channel sender,
      RedisRequest body,
      long deadline,
      Consumer<List<Reply>> done,
      Consumer<Reply> failed) {
    long id = ++lastId;
    waiting.put(id, new Request(sender, body, deadline, timer(sender, id, deadline), done, failed));
    submitWaiting();
    return id;
  }

  /** Gives a request a new deadline, if it has not ended and its own is later. */
  void bringForward(long id, long deadline) {
    Map<Long, Request> requests = sent.containsKey(id) ? sent : waiting;
    Request old = requests.get(id);
    if (old != null && old.deadline() > deadline) {
      old.timer().cancel(false);
      Future<?> timer = timer(old.sender(), id, deadline);
      requests.put(
          id, new Request(old.sender(), old.body(), deadline, timer, old.done(), old.failed()));
    }
  }

  /** Forgets a closed connection's requests. Those that were sent may still run. */
  void withdraw(Channel sender) {
    Predicate<Request> cancelled = request -> {
      boolean isTheirs = request.sender().equals(sender);
      if (isTheirs) {
        request.timer().cancel(false);
      }
      return isTheirs;
    };
    waiting.values().removeIf(cancelled);
    sent.values().removeIf(cancelled);
  }

  private Future<?> timer(Channel sender, long id, long deadline) {
    return sender
        .eventLoop()
        .schedule(() -> expire(id), millisUntil(deadline), TimeUnit.MILLISECONDS);
  }

  private void expire(long id) {
    Request unsent = waiting.remove(id);
    if (unsent != null) {
      failUnsent(unsent);
    }
    Request request = sent.remove(id);
    if (request != null) {
      String reason = "the cluster did not answer within " + timeout();
      request
          .failed()
          .accept(
              request.body().writes()
                  ? outcomeUnknown(reason)
                  : Reply.error("not executed: " + reason));
    }
  }

  private void failUnsent(Request request) {
    request.timer().cancel(false);
    request
        .failed()
        .accept(Reply.error("not executed: waiting behind other commands used up " + timeout()));
  }

  private String timeout() {
    return "the gateway's --timeout of " + bounds.timeoutMillis() + " ms";
  }

  private static long millisUntil(long deadline) {
    return deadline - Clock.SYSTEM.elapsedMillis();
  }

  @SuppressWarnings("FutureReturnValueIgnored") // It fails only once the gateway has closed.
  private void submitWaiting() {
    while (!waiting.isEmpty() && submitted < bounds.submittedBytes()) {
      long id = waiting.keySet().iterator().next();
      Request request = requireNonNull(waiting.remove(id));
      if (millisUntil(request.deadline()) < bounds.minMillisLeft()) {
        failUnsent(request);
        continue;
      }
      Bytes encoded = new Encoder().value(request.body()).toBytes();
      int cost = CALL_OVERHEAD_BYTES + encoded.size();
      submitted += cost;
      sent.put(id, request);
      backend
          .call(encoded, request.body().writes())
          .whenCompleteAsync((result, failure) -> ended(id, cost, result, failure), loop);
    }
  }

  private void ended(long id, int cost, Bytes result, @Nullable Throwable failure) {
    submitted -= cost;
    Request request = sent.remove(id);
    if (request != null) {
      request.timer().cancel(false);
      complete(request, result, failure);
    }
    submitWaiting();
  }

  private static void complete(Request request, Bytes result, @Nullable Throwable failure) {
    if (failure != null) {
      request.failed().accept(explain(failure));
      return;
    }
    List<Reply> replies;
    try {
      replies = Decoder.decode(result, Replies::read);
      MalformedException.require(
          replies.size() == request.body().commands().size(), "replies are missing");
    } catch (MalformedException e) {
      request.failed().accept(explain(e));
      return;
    }
    request.done().accept(replies);
  }

  /** Only the two failures that promise it are reported as having had no effect. */
  private static Reply explain(Throwable failure) {
    String reason = String.valueOf(failure.getMessage());
    if (failure instanceof NotExecutedException not) {
      if (not.isDenied()) {
        return new Reply.Failure(
            "READONLY the gateway's client folder may only read; start it with one that may write");
      }
      return Reply.error(
          REFUSED_KEY.matcher(reason).find()
              ? "not executed: a replica refuses the key of the gateway's client folder, which may have been revoked ("
                  + reason + ")"
              : reason);
    }
    if (failure instanceof ServiceException) {
      return Reply.error("not executed: " + reason.replace(OVER_A_LIMIT, ""));
    }
    return outcomeUnknown(reason);
  }

  private static Reply outcomeUnknown(String reason) {
    return new Reply.Failure(
        "OUTCOMEUNKNOWN the command may have run, or may yet run once (" + reason + ")");
  }
}
