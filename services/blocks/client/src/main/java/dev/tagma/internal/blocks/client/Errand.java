package dev.tagma.internal.blocks.client;

import dev.tagma.internal.blocks.Reply;
import dev.tagma.internal.blocks.Request;
import dev.tagma.internal.blocks.Shape;
import java.util.ArrayList;
import java.util.EnumSet;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Consumer;

/**
 * One job that takes requests to several servers. It begins with as few as can do it, and turns to
 * more when those keep it waiting. It ends exactly once, within the timeout.
 */
abstract class Errand<T> {
  private static final long MIN_PATIENCE_MILLIS = 250;
  private static final long MAX_PATIENCE_MILLIS = 1_000;

  /** How long a server may take where its own answer is wanted, and no other will do. */
  private static final long THOROUGH_PATIENCE_MILLIS = 10_000;

  /** Refusals that asking again does not change. */
  private static final Set<Reply.Refusal> FINAL = EnumSet.of(
      Reply.Refusal.NO_SUCH_BLOCK,
      Reply.Refusal.READ_ONLY,
      Reply.Refusal.FULL,
      Reply.Refusal.NOT_ADMIN,
      Reply.Refusal.IN_USE,
      Reply.Refusal.REBUILDING);

  final Exchange exchange;
  final Shape shape;

  private final boolean thorough;
  private final Set<Exchange.Question> open = new LinkedHashSet<>();
  private final Map<Integer, Reply.Refusal> refusals = new TreeMap<>();
  private final Set<Map.Entry<Integer, Class<?>>> heard = new HashSet<>();
  private Consumer<T> onResult = result -> {};
  private Consumer<Failure> onFailure = failure -> {};
  private long deadline;
  private long begunAt = -1;
  private long impatientAt;
  private boolean over;

  Errand(Exchange exchange, boolean thorough) {
    this.exchange = exchange;
    this.thorough = thorough;
    shape = exchange.shape;
  }

  abstract void begin();

  /** Is told that servers keep it waiting, or that one which it waits for has gone. */
  abstract void onImpatience();

  /** Returns how many servers must be connected for it to begin. */
  int serversNeeded() {
    // With fewer, a write could only leave pieces staged.
    return shape.quorum();
  }

  /** Returns whether it fails once more than f servers give this refusal. */
  boolean isFinal(Reply.Refusal why) {
    return FINAL.contains(why);
  }

  final void run(Consumer<T> then, Consumer<Failure> otherwise) {
    onResult = then;
    onFailure = otherwise;
    deadline = now() + exchange.timeoutMillis;
    exchange.add(this);
    // A failure waits for a tick, lest each of a long queue be started by the failure of the last.
    if (!exchange.isClosed()) {
      beginIfReady();
    }
  }

  final void tick() {
    if (over) {
      return;
    }
    if (exchange.isClosed()) {
      fail(Failure.CLOSED);
    } else if (now() >= deadline) {
      fail("too few servers served it within " + exchange.timeoutMillis / 1000.0 + " s", true);
    } else if (begunAt < 0) {
      beginIfReady();
    } else if (now() >= impatientAt) {
      open.stream()
          .filter(question -> now() - question.askedAt >= MIN_PATIENCE_MILLIS)
          .forEach(question -> exchange.standing.wasLate(question.server));
      bePatient(now() - begunAt);
      onImpatience();
    }
  }

  final void lost(int server) {
    if (!over && !thorough && awaits(server)) {
      onImpatience();
    }
  }

  /** Asks for a reply of one type. Any other is taken as a refusal. */
  final <R extends Reply> void ask(
      int server,
      Request request,
      Class<R> type,
      Consumer<R> then,
      Consumer<Reply.Refusal> otherwise) {
    if (over) {
      return;
    }
    List<Exchange.Question> self = new ArrayList<>(1);
    self.add(exchange.new Question(server, request, reply -> {
      self.forEach(open::remove);
      // Only news renews the patience, so that no server can keep an errand waiting by chatter.
      if (!thorough && heard.add(Map.entry(server, request.getClass()))) {
        bePatient(2 * (now() - begunAt));
      }
      if (type.isInstance(reply)) {
        // A fence stays, whatever else the server answers.
        refusals.computeIfPresent(
            server, (unused, why) -> why == Reply.Refusal.FENCED ? why : null);
        then.accept(type.cast(reply));
      } else {
        refused(
            server,
            reply instanceof Reply.Refusal why ? why : Reply.Refusal.INCONSISTENT,
            otherwise);
      }
    }));
    open.addAll(self);
    self.get(0).ask();
  }

  /** Returns whether a server that is connected has yet to answer. */
  final boolean awaitsAny() {
    return open.stream().anyMatch(question -> isConnected(question.server));
  }

  final boolean awaits(int server) {
    return open.stream().anyMatch(question -> question.server == server);
  }

  final boolean isConnected(int server) {
    return exchange.connected().contains(server);
  }

  /** Returns a quorum of the servers that promise most, the best first. */
  final List<Integer> favourites() {
    return exchange.standing.order(exchange.connected()).subList(0, shape.quorum());
  }

  final void finish(T result) {
    if (end()) {
      onResult.accept(result);
    }
  }

  private void beginIfReady() {
    // A new client waits for the last servers, which spares its first writes the detour.
    if (exchange.hasSettled(patience(MAX_PATIENCE_MILLIS))
        && exchange.connected().size() >= serversNeeded()) {
      begunAt = now();
      bePatient(MAX_PATIENCE_MILLIS);
      begin();
    }
  }

  private void bePatient(long millis) {
    impatientAt = now() + patience(millis);
  }

  private long patience(long millis) {
    return thorough
        ? Math.min(THOROUGH_PATIENCE_MILLIS, exchange.timeoutMillis / 5)
        : Math.max(MIN_PATIENCE_MILLIS, Math.min(MAX_PATIENCE_MILLIS, millis));
  }

  private void refused(int server, Reply.Refusal why, Consumer<Reply.Refusal> otherwise) {
    refusals.put(server, why);
    if (FINAL.contains(why)) {
      exchange.standing.wasLate(server);
    }
    if (refusals.values().stream().filter(this::isFinal).count() > shape.f()) {
      fail("too many servers refuse", false);
    } else {
      otherwise.accept(why);
    }
  }

  private void fail(String summary, boolean namesSilent) {
    Map<Integer, String> reasons = new TreeMap<>();
    shape.everyServer().stream()
        .filter(server -> namesSilent && (awaits(server) || !isConnected(server)))
        .forEach(server -> reasons.put(server, exchange.whySilent(server)));
    refusals.forEach((server, why) -> reasons.put(server, why.reason()));
    StringBuilder text = new StringBuilder(summary);
    reasons.forEach(
        (server, why) -> text.append("; server ").append(server).append(": ").append(why));
    fail(new Failure(
        text.toString(),
        refusals.values().stream().filter(Reply.Refusal.READ_ONLY::equals).count() > shape.f()));
  }

  private void fail(Failure failure) {
    if (end()) {
      onFailure.accept(failure);
    }
  }

  private boolean end() {
    if (over) {
      return false;
    }
    over = true;
    open.forEach(Exchange.Question::withdraw);
    exchange.remove(this);
    return true;
  }

  private long now() {
    return exchange.clock.elapsedMillis();
  }
}
