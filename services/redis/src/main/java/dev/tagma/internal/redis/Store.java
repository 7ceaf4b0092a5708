package dev.tagma.internal.redis;

import dev.tagma.Bytes;
import dev.tagma.client.NotExecutedException;
import dev.tagma.client.ServiceException;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.kv.redis.Command;
import dev.tagma.internal.kv.redis.RedisRequest;
import dev.tagma.internal.kv.redis.Replies;
import dev.tagma.internal.kv.redis.Reply;
import io.netty.channel.Channel;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.function.Consumer;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** Sends requests to the cluster in the order in which they come, without ever blocking. */
final class Store {
  /** What a call is taken to cost beside its bytes, which also bounds how many there are. */
  private static final int CALL_OVERHEAD_BYTES = 512;

  private static final String OVER_A_LIMIT = IllegalArgumentException.class.getName() + ": ";

  /** The TLS alerts with which a replica turns away a key that it does not know. */
  private static final Pattern REFUSED_KEY =
      Pattern.compile("(?i)bad_certificate|certificate_unknown");

  private final Backend backend;
  private final Executor loop;
  private final long limit;
  private final Deque<Request> waiting = new ArrayDeque<>();

  /** Calls refer to these by number, so that none keeps a closed connection's memory in use. */
  private final Map<Long, Request> sent = new HashMap<>();

  private long lastId;
  private long submitted;

  /** The cluster, with the promises of {@link TagmaClient}. */
  interface Backend {
    CompletableFuture<Bytes> call(Bytes request, boolean writes);
  }

  private record Request(
      Channel sender, RedisRequest body, Consumer<List<Reply>> done, Consumer<Reply> failed) {}

  Store(Backend backend, Executor loop, Bounds bounds) {
    this.backend = backend;
    this.loop = loop;
    limit = bounds.submittedBytes();
  }

  /** Runs commands as one operation. Later, it gives their replies or one error for all. */
  void send(
      Channel sender, List<Command> commands, Consumer<List<Reply>> done, Consumer<Reply> failed) {
    waiting.add(new Request(sender, new RedisRequest(commands), done, failed));
    submitWaiting();
  }

  /** Forgets a closed connection's requests. Those that were sent may still run. */
  void withdraw(Channel sender) {
    waiting.removeIf(request -> request.sender().equals(sender));
    sent.values().removeIf(request -> request.sender().equals(sender));
  }

  @SuppressWarnings("FutureReturnValueIgnored") // It fails only once the gateway has closed.
  private void submitWaiting() {
    while (!waiting.isEmpty() && submitted < limit) {
      Request request = waiting.remove();
      Bytes encoded = new Encoder().value(request.body()).toBytes();
      int cost = CALL_OVERHEAD_BYTES + encoded.size();
      long id = ++lastId;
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
    return new Reply.Failure(
        "OUTCOMEUNKNOWN the command may have run, or may yet run once (" + reason + ")");
  }
}
