package dev.tagma.internal.replica.pool;

import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.execution.SlotReport;
import dev.tagma.internal.link.MemoryPermit;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.message.VouchCertificate;
import dev.tagma.internal.replica.pool.ClientQueue.QueuedEnvelope;
import dev.tagma.internal.time.Clock;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Deque;
import java.util.HashMap;
import java.util.IdentityHashMap;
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
 * The envelopes that wait at the primary to be ordered. Clients take turns in each batch, and a
 * turn is limited both by bytes and by expected execution time. Backups check that the primary
 * keeps to this schedule by means of {@code RequestAge}.
 *
 * <p>Section 4.5.1 of the PBFT paper (Castro and Liskov, 2002) orders requests first come, first
 * served. That would let one client build up a long backlog for all others.
 */
public final class RequestPool {
  /** The path by which one backup forwards one client's envelopes. */
  private record Route(int backup, ClientId client) {}

  /**
   * The envelopes of a proposed slot that has not been executed, and the clients that had a turn in
   * it.
   */
  private record OrderedSlot(List<QueuedEnvelope> requests, Set<ClientQueue> clients) {}

  /**
   * Once a client has added this many bytes to a batch, it must let the other clients have their
   * turns before it adds more.
   */
  private static final long TURN_BYTES = 256 << 10;

  private static final long MIN_ENVELOPE_BYTES = 1 << 10;

  /** A batch takes no further envelope once it is expected to take this long to execute. */
  private static final long BATCH_MICROS = 250_000;

  /**
   * Each admin's next envelope goes first in a batch, as long as these envelopes total at most this
   * many bytes and {@link #ADMIN_MICROS} of expected time.
   */
  private static final long ADMIN_BYTES = 32 << 10;

  private static final long ADMIN_MICROS = 10_000;

  private final ClusterConfig cluster;
  private final Clock clock;
  private final Map<ClientId, ClientQueue> clients = new HashMap<>();

  /** The clients that have envelopes waiting, in the order in which they will get their turns. */
  private final Set<ClientQueue> waitingClients = new LinkedHashSet<>();

  /**
   * Limits the forwards that are held for each backup and client. The limit equals what a backup
   * itself holds for a client, so the primary drops no forward that a correct backup would complain
   * about.
   */
  private final EnvelopeQuota<Route> forwardQuota = new EnvelopeQuota<>();

  /**
   * The envelopes that wait or are in an unexecuted slot, by digest. A further copy of one of them
   * is not ordered again.
   */
  private final Map<Digest, QueuedEnvelope> byDigest = new HashMap<>();

  private final NavigableMap<Long, OrderedSlot> ordered = new TreeMap<>();

  /**
   * The client that was active last, which means that one of its envelopes arrived or was executed.
   */
  private @Nullable ClientId lastActiveClient;

  /** When {@link #lastActiveClient} was last active. */
  private long lastActiveAt;
  /** When any client other than {@link #lastActiveClient} was last active. */
  private long otherActiveAt = Integer.MIN_VALUE;

  public RequestPool(ClusterConfig cluster, Clock clock) {
    this.cluster = cluster;
    this.clock = clock;
  }

  /**
   * Adds an envelope that came directly from its client. The envelope stays charged to the
   * connection's byte budget until it leaves the queue, when {@code permit} is released. A copy of
   * an envelope that is already waiting, or in an unexecuted slot, is dropped.
   */
  public void add(Envelope envelope, boolean sentToAll, MemoryPermit permit) {
    QueuedEnvelope known = byDigest.get(envelope.digest());
    if (known != null) {
      known.useSignedCopy(envelope);
      permit.release();
    } else {
      waitingQueue(envelope).addLast(ClientQueue.DIRECT, register(envelope, sentToAll), permit);
    }
  }

  /**
   * Like {@link #add}, for an envelope that a vouch certificate covers and whose signature has not
   * been checked. The waiting envelopes must never have more than
   * {@link Limits#BATCH_VOUCH_CERTIFICATES} certificates among them, since one batch may take all.
   */
  public void addVouched(Envelope envelope, VouchCertificate certificate, MemoryPermit permit) {
    if (byDigest.containsKey(envelope.digest())) {
      permit.release();
    } else {
      QueuedEnvelope request = register(envelope, false);
      request.certificate = certificate;
      waitingQueue(envelope).addLast(ClientQueue.DIRECT, request, permit);
    }
  }

  /** Returns the vouch certificates that a batch of these envelopes must carry. */
  public static List<VouchCertificate> certificatesOf(List<QueuedEnvelope> requests) {
    Set<VouchCertificate> seen = Collections.newSetFromMap(new IdentityHashMap<>());
    List<VouchCertificate> certificates = new ArrayList<>();
    for (QueuedEnvelope request : requests) {
      if (request.certificate != null && seen.add(request.certificate)) {
        certificates.add(request.certificate);
      }
    }
    return certificates;
  }

  /**
   * Adds an envelope that a backup has forwarded, or drops it if the route's quota is full. It is
   * not charged to the byte budget of the backup's connection, which the backup's votes need.
   */
  public void addForwarded(ReplicaId backup, Envelope envelope) {
    QueuedEnvelope request = byDigest.get(envelope.digest());
    if (request != null) {
      request.useSignedCopy(envelope);
    }
    if (request != null && (request.isOrdered || request.forwarders.get(backup.index()))) {
      request.forwarders.set(backup.index());
      return;
    }
    Route route = new Route(backup.index(), envelope.header().client());
    if (forwardQuota.tryAcquire(route, envelope)) {
      request = request == null ? register(envelope, false) : request;
      request.forwarders.set(backup.index());
      waitingQueue(envelope)
          .addLast(backup.index(), request, () -> forwardQuota.release(route, envelope));
    }
  }

  /** Returns whether any client has an envelope waiting and may have a turn now. */
  public boolean hasEligibleClient(boolean isExecuting) {
    return waitingClients.stream().anyMatch(queue -> mayHaveTurn(queue, isExecuting));
  }

  /**
   * Returns how many envelopes would run before one that arrived now: those in unexecuted slots,
   * and those that wait, unless no client may have a turn.
   */
  public int envelopesAhead(boolean isExecuting) {
    return hasEligibleClient(isExecuting)
        ? byDigest.size()
        : ordered.values().stream().mapToInt(slot -> slot.requests().size()).sum();
  }

  /**
   * Chooses the envelopes for the batch of a slot, and removes them from their queues. Each admin's
   * next envelope goes first if it is small and quick to execute. Then the clients take turns until
   * the batch is full or no client may add more.
   */
  public List<QueuedEnvelope> takeBatch(long slot, boolean isExecuting) {
    BatchBuilder batch = new BatchBuilder();
    Deque<ClientQueue> round = waitingClients.stream()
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
            batch.requests.get(batch.requests.size() - 1).envelope.size(), MIN_ENVELOPE_BYTES);
      }
      if (spent > 0) {
        waitingClients.remove(queue);
        waitingClients.add(queue);
      }
      if (batch.wantsMoreOf(queue)) {
        round.add(queue);
      }
    }
    waitingClients.removeIf(ClientQueue::isEmpty);
    batch.turnMicros.keySet().forEach(queue -> {
      queue.endTurn();
      queue.load.onOrdered(clock.elapsedMillis());
    });
    ordered.put(slot, new OrderedSlot(batch.requests, batch.turnMicros.keySet()));
    return batch.requests;
  }

  /**
   * Removes all waiting envelopes when the view changes, and returns those whose signatures have
   * been checked. The others could not be forwarded, and their clients will resend them. It also
   * forgets the unexecuted slots, since the new view may drop them.
   */
  public List<Envelope> drain() {
    List<Envelope> all = new ArrayList<>();
    for (ClientQueue queue : waitingClients) {
      while (!queue.isEmpty()) {
        QueuedEnvelope request = queue.removeNext();
        if (request.certificate == null) {
          all.add(request.envelope);
        }
      }
    }
    waitingClients.clear();
    byDigest.clear();
    ordered.clear();
    clients.values().forEach(queue -> queue.load.onViewChanged());
    return all;
  }

  /**
   * Charges the clients for an executed slot, and forgets all slots up to that one. A forwarded
   * envelope that did not run, because its client's turn or the slot's limit on writes was used up,
   * is queued again.
   */
  public void onExecuted(long slot, SlotReport report) {
    Map<Long, OrderedSlot> done = ordered.headMap(slot, true);
    done.forEach((number, batch) -> {
      SlotReport slotReport = number == slot ? report : SlotReport.NONE;
      batch.clients.forEach(queue -> queue.load.onExecuted(
          slotReport.usage().getOrDefault(queue.client, SlotReport.Usage.NONE),
          clock.elapsedMillis()));
      batch.clients.forEach(queue -> onActive(queue.client));
      for (int i = batch.requests.size() - 1; i >= 0; i--) {
        QueuedEnvelope request = batch.requests.get(i);
        byDigest.remove(request.envelope.digest());
        if (slotReport.skipped().contains(request.envelope.digest())) {
          putBack(request);
        }
      }
    });
    done.clear();
  }

  /**
   * Returns the longest time for which any client has had an envelope waiting without getting a
   * turn.
   */
  public long longestWaitMillis() {
    long now = clock.elapsedMillis();
    return now
        - waitingClients.stream().mapToLong(ClientQueue::waitsSince).min().orElse(now);
  }

  /**
   * Puts an envelope that did not run, because its client's turn or the slot's limit on writes was
   * used up, back at the head of each route that forwarded it. Those backups are still waiting for
   * it, and would otherwise complain.
   */
  private void putBack(QueuedEnvelope old) {
    Envelope envelope = old.envelope;
    old.forwarders.stream().forEach(backup -> {
      Route route = new Route(backup, envelope.header().client());
      if (forwardQuota.tryAcquire(route, envelope)) {
        QueuedEnvelope request = byDigest.computeIfAbsent(
            envelope.digest(), unused -> new QueuedEnvelope(envelope, false, old.arrivedAt));
        request.forwarders.set(backup);
        waitingQueue(envelope)
            .addFirst(backup, request, () -> forwardQuota.release(route, envelope));
      }
    });
  }

  private void onActive(ClientId client) {
    if (!client.equals(lastActiveClient)) {
      otherActiveAt = lastActiveClient == null ? otherActiveAt : lastActiveAt;
      lastActiveClient = client;
    }
    lastActiveAt = clock.elapsedMillis();
  }

  private QueuedEnvelope register(Envelope envelope, boolean sentToAll) {
    onActive(envelope.header().client());
    QueuedEnvelope request = new QueuedEnvelope(envelope, sentToAll, lastActiveAt);
    byDigest.put(envelope.digest(), request);
    return request;
  }

  /**
   * Returns the queue of an envelope's client, and makes sure that the client is in line for a
   * turn.
   */
  private ClientQueue waitingQueue(Envelope envelope) {
    ClientQueue queue = clients.computeIfAbsent(envelope.header().client(), ClientQueue::new);
    waitingClients.add(queue);
    return queue;
  }

  private boolean mayHaveTurn(ClientQueue queue, boolean isExecuting) {
    long now = clock.elapsedMillis();
    long othersAt = queue.client.equals(lastActiveClient) ? otherActiveAt : lastActiveAt;
    boolean othersWait = waitingClients.size() > 1 || ordered.size() > queue.load.unexecutedSlots();
    return queue.load.mayHaveTurn(now, othersWait ? 0 : now - othersAt, isExecuting);
  }

  /** A batch whose envelopes are being chosen. */
  private final class BatchBuilder {
    final List<QueuedEnvelope> requests = new ArrayList<>();
    /** The expected execution time of each client's envelopes in this batch. */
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
     * Adds a client's next envelope. If the envelope does not fit, this marks the batch as full and
     * returns false, and the envelope stays at the head of its queue for the next batch.
     */
    boolean add(ClientQueue queue) {
      if (bytes + queue.peek().envelope.size() > Limits.BATCH_BYTES) {
        isFull = true;
        return false;
      }
      QueuedEnvelope request = queue.removeNext();
      if (!turnMicros.containsKey(queue)) {
        queue.beginTurn(clock.elapsedMillis());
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
