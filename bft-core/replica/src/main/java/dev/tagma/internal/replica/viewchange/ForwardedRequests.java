package dev.tagma.internal.replica.viewchange;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.execution.SlotReport;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.protocol.Protocol;
import dev.tagma.internal.replica.pool.EnvelopeQuota;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.OptionalLong;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * The envelopes that clients have sent to this backup, usually because the primary did not answer.
 * The backup forwards each envelope to the primary until it has been executed, and complains of the
 * primary if the envelope's {@link RequestAge} reaches the timeout.
 *
 * <p>This takes the place of the backup's timer in section 4.5.1 of the PBFT paper (Castro and
 * Liskov, 2002). Unlike that timer, it excuses waits that are due to overload.
 */
final class ForwardedRequests {
  /**
   * The ticks of 50 ms before a forward is first repeated. The interval doubles each time, up to
   * {@link #MAX_RESEND_TICKS}. Each copy costs the primary a signature check, and delays this
   * backup's votes on the same connection. At a fixed rate, the copies would swamp an overloaded
   * primary, which would then be blamed for the delay.
   */
  private static final int FIRST_RESEND_TICKS = 8;

  private static final int MAX_RESEND_TICKS = 128;

  /**
   * While the primary is connected, it is blamed for an envelope no sooner than this many ticks
   * after the second forward. A correct primary may have dropped the first forward as a duplicate.
   */
  private static final int GRACE_TICKS = 4;

  /**
   * How many earlier forwards are searched for an envelope's predecessor in its session. A client
   * resends the envelopes of a session together, so a short search is enough.
   */
  private static final int PREDECESSOR_SEARCH = 64;

  /** Ages grow this many times faster while the connection to the primary is closed. */
  private static final int PRIMARY_LOST_FACTOR = 8;

  /**
   * Ages grow this many times slower while this replica is catching up, or its own disk has fallen
   * behind.
   */
  private static final int BEHIND_FACTOR = 16;

  /** The actions that the forwarded requests need from the rest of the replica. */
  interface Listener {
    /** Sends an envelope to the current primary. */
    void forward(Envelope envelope);

    /**
     * Asks execution whether an envelope has been executed, and gives the answer to
     * {@code executed} on the ordering stage. If the envelope's reply is still cached, execution
     * also sends it to the client again.
     */
    void checkExecuted(Envelope envelope, Consumer<Boolean> executed);

    /** Complains of the current primary, for a reason that is shown to the operator. */
    void complain(String reason);
  }

  /**
   * What the replica observes at one tick.
   *
   * @param lastExecutable the last slot that may be executed, or that a stable checkpoint covers
   * @param executed the last slot that this replica has executed. It is empty during a state
   *     transfer, when the replica cannot tell which envelopes have run
   * @param behind whether this replica is catching up, or its disk has fallen behind
   * @param delayMicros how long the tick waited in the ordering stage's queue, up to about one tick
   */
  record Sample(
      long lastExecutable,
      OptionalLong executed,
      boolean executing,
      boolean behind,
      boolean primaryLost,
      long delayMicros) {}

  /** An envelope that this backup waits to see executed. */
  private static final class PendingEnvelope {
    final Envelope envelope;
    final long arrivedAt;
    /**
     * The age that the envelope keeps from an earlier wait, if the primary ordered it before its
     * predecessor.
     */
    final long carriedMillis;

    /** The envelope's age, or null until it has been forwarded. */
    @Nullable
    RequestAge age;

    /** The envelope's place in the order in which envelopes were first forwarded. */
    long sequence;

    boolean checkingExecuted;
    long lastForwardedAt;
    int resendTicks = FIRST_RESEND_TICKS;

    /**
     * The tick before which the primary is not blamed for this envelope, unless its connection has
     * closed. See {@link #GRACE_TICKS}.
     */
    long blamelessUntil = Long.MAX_VALUE;

    /**
     * The last executable slot at the moment when the age reached the timeout, or empty before
     * that. The envelope may be waiting in any slot up to that one, so the primary is blamed only
     * once execution has reached that slot.
     */
    OptionalLong dueAtSlot = OptionalLong.empty();

    PendingEnvelope(Envelope envelope, long arrivedAt, long carriedMillis) {
      this.arrivedAt = arrivedAt;
      this.carriedMillis = carriedMillis;
      this.envelope = envelope;
    }
  }

  private final ViewChangeTimer timer;
  private final Listener listener;
  private final Map<Digest, PendingEnvelope> pending = new LinkedHashMap<>();

  /** The pending envelopes that have been forwarded, in the order of their first forwards. */
  private final NavigableMap<Long, PendingEnvelope> forwarded = new TreeMap<>();

  private final ServedRequests served = new ServedRequests();
  /** The tick at which each client last had an operation executed. */
  private final Map<ClientId, Long> servedAt = new HashMap<>();

  private final int roundsPerTurn;
  private final EnvelopeQuota<ClientId> quota = new EnvelopeQuota<>();
  private final ForwardingBudget budget = new ForwardingBudget();

  /**
   * Whether the view is active. Envelopes are forwarded only then, since the primary cannot order
   * them earlier.
   */
  private boolean viewActive;

  private long ticks;
  private long forwardCount;

  ForwardedRequests(ClusterConfig cluster, ViewChangeTimer timer, Listener listener) {
    // A correct primary serves a client's n routes in turn, so each route is first within n rounds,
    // to which 2 are added as a margin. That is doubled, because a backup may count one of the
    // primary's rounds as two.
    roundsPerTurn = 2 * (cluster.size() + 2);
    this.timer = timer;
    this.listener = listener;
  }

  /**
   * Starts waiting for an envelope, and forwards it when possible. The envelope is dropped if its
   * client's quota is full, in which case the client will resend it.
   */
  void add(Envelope envelope) {
    add(envelope, 0);
  }

  private void add(Envelope envelope, long carriedMillis) {
    if (!pending.containsKey(envelope.digest())
        && quota.tryAcquire(envelope.header().client(), envelope)) {
      PendingEnvelope request = new PendingEnvelope(envelope, ticks, carriedMillis);
      pending.put(envelope.digest(), request);
      forwardFirst(request);
    }
  }

  /**
   * Stops waiting for the envelopes that a slot has executed, and returns whether any of them had
   * been pending here.
   */
  boolean onExecuted(List<Envelope> envelopes, SlotReport report) {
    List<Envelope> awaited = pending.isEmpty() ? List.of() : envelopes;
    served.onExecuted(awaited, report);
    boolean anyRemoved = false;
    NavigableMap<Long, PendingEnvelope> forwardAgain = new TreeMap<>();
    for (Envelope envelope : awaited) {
      PendingEnvelope request = pending.get(envelope.digest());
      // An envelope that did not run, because its client's turn or the slot's limit on writes was
      // used up, stays pending and goes on ageing. Otherwise a primary could starve it by always
      // ordering it last.
      if (request != null && !report.skipped().contains(envelope.digest())) {
        if (removeExecuted(request, report)) {
          forwardAgain.put(request.sequence, request);
        }
        anyRemoved = true;
      }
    }
    // The envelopes that were ordered before their predecessors are forwarded again in their
    // original order, whatever order the primary gave them. Each keeps its age, up to three
    // quarters of the timeout.
    forwardAgain
        .values()
        .forEach(request -> add(
            request.envelope,
            Math.min(requireNonNull(request.age).millis(), timer.timeoutMillis() * 3 / 4)));
    report.usage().keySet().forEach(client -> servedAt.put(client, ticks));
    return anyRemoved;
  }

  /**
   * Returns the longest time for which any client has had an envelope pending here without having
   * an operation executed.
   */
  long longestWaitMillis() {
    long since = ticks;
    for (PendingEnvelope request : pending.values()) {
      since = Math.min(
          since,
          Math.max(
              request.arrivedAt, servedAt.getOrDefault(request.envelope.header().client(), 0L)));
    }
    return (ticks - since) * Protocol.TICK_MILLIS;
  }

  /** Removes all pending envelopes, and returns them in the order in which they arrived. */
  List<Envelope> drain() {
    List<Envelope> all =
        pending.values().stream().map(request -> request.envelope).toList();
    all.forEach(envelope -> remove(envelope.digest()));
    return all;
  }

  /**
   * Resets the age of every pending envelope, because a view has been entered or has become active.
   * In an active view the envelopes are forwarded to its primary.
   */
  void restart(boolean active) {
    viewActive = active;
    served.forgetPauses();
    drain().forEach(this::add);
  }

  void tick(Sample sample) {
    ticks++;
    budget.tick();
    if (sample.primaryLost()) {
      served.forgetPauses();
    }
    long millis = sample.primaryLost()
        ? Protocol.TICK_MILLIS * PRIMARY_LOST_FACTOR
        : sample.behind() ? Protocol.TICK_MILLIS / BEHIND_FACTOR : Protocol.TICK_MILLIS;
    ServedRequests.Ageing ageing = served.tick(millis, sample.executing(), sample.delayMicros());
    Set<ClientId> seen = new HashSet<>();
    for (PendingEnvelope request :
        sample.executed().isPresent() ? forwarded.values() : List.<PendingEnvelope>of()) {
      ClientId client = request.envelope.header().client();
      RequestAge age = requireNonNull(request.age);
      ageing.apply(request.sequence, client, age);
      if (age.millis() < timer.timeoutMillis()) {
        request.dueAtSlot = OptionalLong.empty();
      } else if (request.dueAtSlot.isEmpty()) {
        request.dueAtSlot = OptionalLong.of(sample.lastExecutable());
      }
      // Only a client's oldest forward can cause a complaint, since its later ones may have to wait
      // for that one.
      boolean overdue = seen.add(client)
          && request.dueAtSlot.isPresent()
          && sample.executed().getAsLong() >= request.dueAtSlot.getAsLong()
          && (sample.primaryLost() || ticks >= request.blamelessUntil);
      boolean resend = !request.checkingExecuted
          && ticks - request.lastForwardedAt >= request.resendTicks
          && budget.tryCharge(request.envelope);
      if (!request.checkingExecuted && (overdue || resend)) {
        resendOrComplain(request, resend, overdue);
      }
    }
    if (forwarded.size() < pending.size()) {
      pending.values().forEach(this::forwardFirst);
    }
  }

  /**
   * Removes an envelope that was in an executed slot, and returns whether it must be forwarded
   * again at once, without its age starting from zero. That is so if it had no effect because an
   * earlier envelope of its session is still pending here. Otherwise a primary could delay a
   * session by one timeout for each envelope, by ordering each too early.
   */
  private boolean removeExecuted(PendingEnvelope request, SlotReport report) {
    remove(request.envelope.digest());
    if (request.age == null) {
      return false;
    }
    if (report.early().contains(request.envelope.digest()) && hasPredecessor(request)) {
      return true;
    }
    served.onForwardExecuted(request.sequence, request.envelope, report);
    return false;
  }

  /** Returns whether an earlier envelope of the same session is still pending. */
  private boolean hasPredecessor(PendingEnvelope request) {
    Envelope.Header header = request.envelope.header();
    return forwarded.headMap(request.sequence, false).descendingMap().values().stream()
        .limit(PREDECESSOR_SEARCH)
        .map(older -> older.envelope.header())
        .anyMatch(older -> older.client().equals(header.client())
            && older.session().equals(header.session())
            && older.first() < header.first());
  }

  /**
   * Forwards an envelope and starts its age, if it has not been forwarded yet and the view and the
   * budget allow it.
   */
  private void forwardFirst(PendingEnvelope request) {
    if (request.age == null && viewActive && budget.tryCharge(request.envelope)) {
      request.age = new RequestAge(request.envelope, request.carriedMillis, roundsPerTurn);
      request.sequence = ++forwardCount;
      forwarded.put(request.sequence, request);
      forward(request);
    }
  }

  /**
   * Asks execution whether an envelope has been executed, and only otherwise resends it or
   * complains. The envelope may have been executed just before it arrived here, or as a copy with a
   * different signature.
   */
  private void resendOrComplain(PendingEnvelope request, boolean resend, boolean overdue) {
    request.checkingExecuted = true;
    listener.checkExecuted(request.envelope, executed -> {
      request.checkingExecuted = false;
      if (executed) {
        remove(request.envelope.digest());
      } else if (request.equals(pending.get(request.envelope.digest()))) {
        if (resend) {
          request.blamelessUntil = Math.min(request.blamelessUntil, ticks + GRACE_TICKS);
          request.resendTicks = Math.min(2 * request.resendTicks, MAX_RESEND_TICKS);
          forward(request);
        }
        if (overdue) {
          listener.complain(
              "it has not ordered a request of " + request.envelope.header().client());
        }
      }
    });
  }

  private void forward(PendingEnvelope request) {
    request.lastForwardedAt = ticks;
    listener.forward(request.envelope);
  }

  private void remove(Digest envelope) {
    PendingEnvelope request = pending.remove(envelope);
    if (request != null) {
      forwarded.remove(request.sequence);
      quota.release(request.envelope.header().client(), request.envelope);
    }
  }
}
