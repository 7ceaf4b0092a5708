package dev.tagma.internal.replica;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.message.Envelope;
import java.util.ArrayDeque;
import java.util.BitSet;
import java.util.Deque;
import java.util.NavigableMap;
import java.util.TreeMap;

/**
 * One client's envelopes at the primary. They come by several routes: from the client itself, and
 * from each backup. The routes take turns, and each is served in order. So a backup's oldest
 * forward waits for no more than one turn of each route, however much the client sends by the
 * others.
 */
final class ClientQueue {
  /** An envelope that waits, or is in a slot that has not been executed. */
  static final class Request {
    final Envelope envelope;
    final int operations;

    /** Whether its client has sent it to the backups too. */
    final boolean shared;

    final long arrivedAt;

    /** The backups that have forwarded it. */
    final BitSet forwarders = new BitSet();

    boolean isOrdered;

    Request(Envelope envelope, boolean shared, long arrivedAt) {
      this.envelope = envelope;
      this.shared = shared;
      this.arrivedAt = arrivedAt;
      operations = envelope.count();
    }
  }

  /** A request's place in one route, and what frees the memory that it holds there. */
  private record Entry(Request request, Runnable release) {}

  /** The route of what the client sends to the primary itself. The others are replica ids. */
  static final int DIRECT = -1;

  final ClientId client;
  final ClientLoad load = new ClientLoad();
  private final NavigableMap<Integer, Deque<Entry>> routes = new TreeMap<>();
  private int route = DIRECT;
  private int takenRoute = DIRECT;
  private int firstRoute = DIRECT;
  private long servedAt;

  ClientQueue(ClientId client) {
    this.client = client;
  }

  void addLast(int by, Request request, Runnable release) {
    routes.computeIfAbsent(by, unused -> new ArrayDeque<>()).addLast(new Entry(request, release));
  }

  void addFirst(int by, Request request, Runnable release) {
    routes.computeIfAbsent(by, unused -> new ArrayDeque<>()).addFirst(new Entry(request, release));
  }

  boolean isEmpty() {
    return routes.isEmpty();
  }

  /** Says that the envelope just taken has begun a turn. */
  void onTurn(long now) {
    firstRoute = takenRoute;
    servedAt = now;
  }

  /**
   * A limit may keep all but the first envelope of a turn from running, so each route gets to be
   * first.
   */
  void endTurn() {
    route = routeAfter(firstRoute);
  }

  /** Returns the next request. The queue must not be empty. */
  Request peek() {
    route = routes.containsKey(route) ? route : routeAfter(route);
    return requireNonNull(routes.get(route)).element().request();
  }

  /** Removes the next request, from all routes in which it is next. */
  Request take() {
    Request next = peek();
    next.isOrdered = true;
    takenRoute = route;
    routes.values().removeIf(entries -> {
      while (!entries.isEmpty() && entries.element().request().isOrdered) {
        entries.remove().release().run();
      }
      return entries.isEmpty();
    });
    route = routeAfter(route);
    return next;
  }

  /** Returns since when the client has had a request waiting, and has not been served. */
  long waitsSince() {
    return Math.max(
        servedAt,
        routes.values().stream()
            .mapToLong(entries -> entries.element().request().arrivedAt)
            .min()
            .orElseThrow());
  }

  private int routeAfter(int last) {
    Integer higher = routes.higherKey(last);
    return higher != null ? higher : routes.isEmpty() ? DIRECT : routes.firstKey();
  }
}
