package dev.tagma.internal.replica;

import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.execution.SlotReport;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.replica.ClientQueue.Request;
import dev.tagma.internal.util.Clock;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * The envelopes that wait for the primary to order them. Clients take turns, by the time that their
 * operations take and by their size. {@link RequestAge} is how backups hold the primary to this.
 */
final class RequestPool {
  private record Route(int backup, ClientId client) {}

  private record Ordered(List<Request> requests, Set<ClientQueue> clients) {}

  /** After so many bytes of one client, the others have theirs, and then it goes on. */
  private static final long TURN_BYTES = 256 << 10;

  private static final long LEAST_ENVELOPE_BYTES = 1 << 10;

  /** A batch takes no further envelope once it is expected to take this long. */
  private static final long BATCH_MICROS = 250_000;

  /** Admins go first, with requests that are no more than this in all. */
  private static final long ADMIN_BYTES = 32 << 10;

  private static final long ADMIN_MICROS = 10_000;

  private final Cluster cluster;
  private final Clock clock;
  private final Map<ClientId, ClientQueue> clients = new HashMap<>();

  /** The clients that have envelopes waiting, in the order of their turns. */
  private final Set<ClientQueue> turns = new LinkedHashSet<>();

  /**
   * As large as a backup's own, so that nothing is dropped that a correct backup would complain of.
   */
  private final Quota<Route> forwarded = new Quota<>();

  /** The envelopes that wait, or are in a slot that has not been executed. */
  private final Map<Digest, Request> known = new HashMap<>();

  private final NavigableMap<Long, Ordered> ordered = new TreeMap<>();

  /** The last client whose request came or ran, when that was, and when another's did last. */
  private @Nullable ClientId lastClient;

  private long lastAt;
  private long otherAt = Integer.MIN_VALUE;

  RequestPool(Cluster cluster, Clock clock) {
    this.cluster = cluster;
    this.clock = clock;
  }

  /** Takes an envelope from its client, whose share it holds until it is in a batch. */
  void add(Envelope envelope, boolean shared, Runnable done) {
    if (known.containsKey(envelope.digest())) {
      done.run();
    } else {
      waitingQueue(envelope).addLast(ClientQueue.DIRECT, admit(envelope, shared), done);
    }
  }

  /** Takes an envelope from a backup. It must not hold that backup's share, which votes need. */
  void addForwarded(ReplicaId backup, Envelope envelope) {
    Request request = known.get(envelope.digest());
    if (request != null && (request.isOrdered || request.forwarders.get(backup.index()))) {
      request.forwarders.set(backup.index());
      return;
    }
    Route route = new Route(backup.index(), envelope.header().client());
    if (forwarded.take(route, envelope)) {
      request = request == null ? admit(envelope, false) : request;
      request.forwarders.set(backup.index());
      waitingQueue(envelope)
          .addLast(backup.index(), request, () -> forwarded.giveBack(route, envelope));
    }
  }

  /** Returns whether a client has an envelope waiting, and may have a turn now. */
  boolean hasTurn(boolean isExecuting) {
    return turns.stream().anyMatch(queue -> mayHaveTurn(queue, isExecuting));
  }

  /** Removes the envelopes for the batch of a slot. */
  List<Request> take(long slot, boolean isExecuting) {
    Selection batch = new Selection();
    Deque<ClientQueue> round = turns.stream()
        .filter(queue -> mayHaveTurn(queue, isExecuting))
        .collect(Collectors.toCollection(ArrayDeque::new));
    for (ClientQueue queue : round) {
      if (cluster.isAdmin(queue.client)
          && batch.bytes + queue.peek().envelope.size() <= ADMIN_BYTES
          && batch.micros + queue.load.expectedMicros(queue.peek().operations) <= ADMIN_MICROS) {
        batch.add(queue);
      }
    }
    while (!round.isEmpty() && batch.hasRoom()) {
      ClientQueue queue = round.remove();
      long spent = 0;
      while (spent < TURN_BYTES && batch.wantsMoreOf(queue) && batch.add(queue)) {
        spent += Math.max(
            batch.requests.get(batch.requests.size() - 1).envelope.size(), LEAST_ENVELOPE_BYTES);
      }
      if (spent > 0) {
        turns.remove(queue);
        turns.add(queue);
      }
      if (batch.wantsMoreOf(queue)) {
        round.add(queue);
      }
    }
    turns.removeIf(ClientQueue::isEmpty);
    batch.turnMicros.keySet().forEach(queue -> {
      queue.endTurn();
      queue.load.onOrdered(clock.elapsedMillis());
    });
    ordered.put(slot, new Ordered(batch.requests, batch.turnMicros.keySet()));
    return batch.requests;
  }

  /**
   * Removes and returns all that waits, and forgets what was ordered, since a new view may drop it.
   */
  List<Envelope> drain() {
    List<Envelope> all = new ArrayList<>();
    for (ClientQueue queue : turns) {
      while (!queue.isEmpty()) {
        all.add(queue.take().envelope);
      }
    }
    turns.clear();
    known.clear();
    ordered.clear();
    clients.values().forEach(queue -> queue.load.onViewChanged());
    return all;
  }

  /** Takes the report of a slot, and forgets the slots up to it. */
  void executed(long slot, SlotReport report) {
    Map<Long, Ordered> done = ordered.headMap(slot, true);
    done.forEach((number, batch) -> {
      SlotReport own = number == slot ? report : SlotReport.NONE;
      batch.clients.forEach(queue -> queue.load.onExecuted(
          own.usage().getOrDefault(queue.client, SlotReport.Usage.NONE), clock.elapsedMillis()));
      batch.clients.forEach(queue -> onActive(queue.client));
      for (int i = batch.requests.size() - 1; i >= 0; i--) {
        Request request = batch.requests.get(i);
        known.remove(request.envelope.digest());
        if (own.passedOver().contains(request.envelope.digest())) {
          putBack(request);
        }
      }
    });
    done.clear();
  }

  /** Returns the longest that any client has waited to be served. */
  long longestWaitMillis() {
    long now = clock.elapsedMillis();
    return now - turns.stream().mapToLong(ClientQueue::waitsSince).min().orElse(now);
  }

  /** Backups still wait for an envelope that a limit kept from running, so it keeps its place. */
  private void putBack(Request old) {
    Envelope envelope = old.envelope;
    old.forwarders.stream().forEach(backup -> {
      Route route = new Route(backup, envelope.header().client());
      if (forwarded.take(route, envelope)) {
        Request request = known.computeIfAbsent(
            envelope.digest(), unused -> new Request(envelope, false, old.arrivedAt));
        request.forwarders.set(backup);
        waitingQueue(envelope).addFirst(backup, request, () -> forwarded.giveBack(route, envelope));
      }
    });
  }

  private void onActive(ClientId client) {
    if (!client.equals(lastClient)) {
      otherAt = lastClient == null ? otherAt : lastAt;
      lastClient = client;
    }
    lastAt = clock.elapsedMillis();
  }

  private Request admit(Envelope envelope, boolean shared) {
    onActive(envelope.header().client());
    Request request = new Request(envelope, shared, lastAt);
    known.put(envelope.digest(), request);
    return request;
  }

  private ClientQueue waitingQueue(Envelope envelope) {
    ClientQueue queue = clients.computeIfAbsent(envelope.header().client(), ClientQueue::new);
    turns.add(queue);
    return queue;
  }

  private boolean mayHaveTurn(ClientQueue queue, boolean isExecuting) {
    long now = clock.elapsedMillis();
    long othersAt = queue.client.equals(lastClient) ? otherAt : lastAt;
    boolean othersWait = turns.size() > 1 || ordered.size() > queue.load.openSlots();
    return queue.load.mayHaveTurn(now, othersWait ? 0 : now - othersAt, isExecuting);
  }

  /** A batch, while its envelopes are being chosen. */
  private final class Selection {
    final List<Request> requests = new ArrayList<>();
    final Map<ClientQueue, Long> turnMicros = new LinkedHashMap<>();
    long bytes;
    long micros;
    private boolean isFull;

    boolean hasRoom() {
      return !isFull && requests.size() < Limits.BATCH_ENVELOPES && micros < BATCH_MICROS;
    }

    boolean wantsMoreOf(ClientQueue queue) {
      return hasRoom()
          && !queue.isEmpty()
          && turnMicros.getOrDefault(queue, 0L) < ClientLoad.TURN_MICROS;
    }

    /**
     * Adds a client's next envelope. If that does not fit, the batch is full, and it is first in
     * the next.
     */
    boolean add(ClientQueue queue) {
      if (bytes + queue.peek().envelope.size() > Limits.BATCH_BYTES) {
        isFull = true;
        return false;
      }
      Request request = queue.take();
      if (!turnMicros.containsKey(queue)) {
        queue.onTurn(clock.elapsedMillis());
      }
      long expected = queue.load.expectedMicros(request.operations);
      requests.add(request);
      turnMicros.merge(queue, expected, Long::sum);
      bytes += request.envelope.size();
      micros += expected;
      return true;
    }
  }
}
