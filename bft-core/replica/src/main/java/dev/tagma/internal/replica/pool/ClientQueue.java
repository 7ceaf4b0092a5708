package dev.tagma.internal.replica.pool;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.link.MemoryPermit;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.message.VouchCertificate;
import java.util.ArrayDeque;
import java.util.BitSet;
import java.util.Deque;
import java.util.NavigableMap;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/**
 * One client's envelopes that wait at the primary. Envelopes arrive by several <i>routes</i>:
 * directly from the client, and as forwards from each backup. The routes take turns, and each route
 * is served in order. So a backup's oldest forward waits for at most one turn of each route,
 * however much the client sends by the other routes.
 */
public final class ClientQueue {
  /**
   * An envelope that waits at the primary, or is in a slot that has not been executed. Several
   * routes may hold the same instance.
   */
  public static final class QueuedEnvelope {
    public Envelope envelope;

    /**
     * The certificate that covers the envelope, or null if its signature has been checked. With a
     * certificate the signature may be bad, so the envelope must leave this replica only in a batch
     * that carries the certificate.
     */
    @Nullable
    VouchCertificate certificate;

    final int operations;

    /**
     * Whether the client has sent the envelope to the backups too, so that a compact batch can
     * leave it out.
     */
    public final boolean sentToAll;

    final long arrivedAt;

    /** The replica ids of the backups that have forwarded the envelope. */
    final BitSet forwarders = new BitSet();

    boolean isOrdered;

    QueuedEnvelope(Envelope envelope, boolean sentToAll, long arrivedAt) {
      this.envelope = envelope;
      this.sentToAll = sentToAll;
      this.arrivedAt = arrivedAt;
      operations = envelope.count();
    }

    /** Takes a validly signed copy of the envelope in place of one that was only vouched for. */
    void useSignedCopy(Envelope signed) {
      if (certificate != null) {
        envelope = signed;
        certificate = null;
      }
    }
  }

  /**
   * An envelope's place in one route.
   *
   * @param permit holds the envelope's bytes in the byte budget that this route charged them to
   */
  private record RouteEntry(QueuedEnvelope request, MemoryPermit permit) {}

  /**
   * The route of the envelopes that the client sends directly to the primary. Every other route is
   * numbered by the forwarding backup's replica id.
   */
  static final int DIRECT = -1;

  final ClientId client;
  final ClientLoad load = new ClientLoad();
  private final NavigableMap<Integer, Deque<RouteEntry>> routes = new TreeMap<>();
  private int nextRoute = DIRECT;
  private int lastServedRoute = DIRECT;
  /** The route that supplied the first envelope of the client's latest turn. */
  private int firstRouteOfTurn = DIRECT;

  private long servedAt;

  ClientQueue(ClientId client) {
    this.client = client;
  }

  void addLast(int routeId, QueuedEnvelope request, MemoryPermit permit) {
    routes
        .computeIfAbsent(routeId, unused -> new ArrayDeque<>())
        .addLast(new RouteEntry(request, permit));
  }

  void addFirst(int routeId, QueuedEnvelope request, MemoryPermit permit) {
    routes
        .computeIfAbsent(routeId, unused -> new ArrayDeque<>())
        .addFirst(new RouteEntry(request, permit));
  }

  boolean isEmpty() {
    return routes.isEmpty();
  }

  /** Records that the envelope that was just removed is the first of a new turn. */
  void beginTurn(long now) {
    firstRouteOfTurn = lastServedRoute;
    servedAt = now;
  }

  /**
   * Makes the next turn start one route further on than this turn did. The limits on a client's
   * turn in a slot may let only its first envelope run, so every route must get to be first.
   */
  void endTurn() {
    nextRoute = routeAfter(firstRouteOfTurn);
  }

  /** Returns the next envelope without removing it. The queue must not be empty. */
  QueuedEnvelope peek() {
    nextRoute = routes.containsKey(nextRoute) ? nextRoute : routeAfter(nextRoute);
    return requireNonNull(routes.get(nextRoute)).element().request();
  }

  /**
   * Removes the next envelope, marks it as ordered, and moves on to the next route. Other routes
   * that hold the same envelope drop it as soon as it is at their head.
   */
  QueuedEnvelope removeNext() {
    QueuedEnvelope next = peek();
    next.isOrdered = true;
    lastServedRoute = nextRoute;
    routes.values().removeIf(entries -> {
      while (!entries.isEmpty() && entries.element().request().isOrdered) {
        entries.remove().permit().release();
      }
      return entries.isEmpty();
    });
    nextRoute = routeAfter(nextRoute);
    return next;
  }

  /**
   * Returns the time since which the client has had an envelope waiting without getting a turn. The
   * queue must not be empty.
   */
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
