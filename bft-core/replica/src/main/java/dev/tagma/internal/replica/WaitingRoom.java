package dev.tagma.internal.replica;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.execution.SlotReport;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.protocol.Protocol;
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
 * The envelopes that clients have sent to a backup. It forwards each to the primary until it has
 * been executed, and complains of one whose {@link RequestAge} passes the timeout.
 */
final class WaitingRoom {
  /**
   * The wait before a forward is repeated, which doubles each time. Each copy costs the primary a
   * signature check, and holds up this backup's votes on their connection. At a fixed rate they
   * would swamp a primary that is overloaded already, and it would be blamed for that.
   */
  private static final int FIRST_RESEND_TICKS = 8;

  private static final int LAST_RESEND_TICKS = 128;

  /**
   * The primary may have dropped the first forward as a copy, so it is blamed only this long after
   * a second.
   */
  private static final int GRACE_TICKS = 4;

  /**
   * A client resends the envelopes of a session together, so they are no further apart than this.
   */
  private static final int PREDECESSOR_SEARCH = 64;

  /** A wait counts so many times more while the connection to the primary is closed. */
  private static final int CUT_OFF_FACTOR = 8;

  /** It counts so many times less while this replica is catching up, or its own disk stalls. */
  private static final int BEHIND_FACTOR = 16;

  /** What it needs of the replica. */
  interface Office {
    void forward(Envelope envelope);

    /**
     * Asks execution whether an envelope has been executed. The answer comes on the ordering stage.
     */
    void recall(Envelope envelope, Consumer<Boolean> executed);

    void complain(String reason);
  }

  /**
   * What a tick finds.
   *
   * @param settled the last slot that is to be executed, or is known to be final
   * @param executed the last slot that has run here, or empty while there is no state to ask about
   *     requests
   * @param behind whether this replica is catching up, or its disk stalls
   * @param delayMicros how long the tick waited for the ordering stage
   */
  record Sample(
      long settled,
      OptionalLong executed,
      boolean executing,
      boolean behind,
      boolean primaryLost,
      long delayMicros) {}

  private static final class Guest {
    final Envelope envelope;
    final long arrivedAt;
    final long carriedMillis;

    /** Null until it has been forwarded. */
    @Nullable
    RequestAge age;

    long sequence;
    boolean beingRecalled;
    long lastTick;
    int resendTicks = FIRST_RESEND_TICKS;

    long blamelessUntil = Long.MAX_VALUE;

    /**
     * The last settled slot when it fell due. It may lie in any slot up to that, waiting to be
     * executed.
     */
    OptionalLong dueAt = OptionalLong.empty();

    Guest(Envelope envelope, long arrivedAt, long carriedMillis) {
      this.arrivedAt = arrivedAt;
      this.carriedMillis = carriedMillis;
      this.envelope = envelope;
    }
  }

  private final Patience patience;
  private final Office office;
  private final Map<Digest, Guest> guests = new LinkedHashMap<>();

  /** Those that have been forwarded, by the order in which they first were. */
  private final NavigableMap<Long, Guest> forwarded = new TreeMap<>();

  private final ServedRequests served = new ServedRequests();
  private final Map<ClientId, Long> servedAt = new HashMap<>();
  private final int roundsPerTurn;
  private final Quota<ClientId> quota = new Quota<>();
  private final ForwardingBudget budget = new ForwardingBudget();

  /** Whether the view is active, so that its primary takes what is forwarded. */
  private boolean open;

  private long ticks;
  private long forwards;

  WaitingRoom(Cluster cluster, Patience patience, Office office) {
    // A client has a route for each replica, and one round of the primary's can look like two.
    roundsPerTurn = 2 * (cluster.size() + 2);
    this.patience = patience;
    this.office = office;
  }

  /** Takes an envelope, unless too much of its client's waits. A client resends what is dropped. */
  void add(Envelope envelope) {
    add(envelope, 0);
  }

  private void add(Envelope envelope, long carriedMillis) {
    if (!guests.containsKey(envelope.digest())
        && quota.take(envelope.header().client(), envelope)) {
      Guest guest = new Guest(envelope, ticks, carriedMillis);
      guests.put(envelope.digest(), guest);
      forwardFirst(guest);
    }
  }

  /** Takes a slot's envelopes, and returns whether any that had been waiting here is done with. */
  boolean onExecuted(List<Envelope> envelopes, SlotReport report) {
    List<Envelope> awaited = guests.isEmpty() ? List.of() : envelopes;
    served.onExecuted(awaited, report);
    boolean anyLeft = false;
    NavigableMap<Long, Guest> again = new TreeMap<>();
    for (Envelope envelope : awaited) {
      Guest guest = guests.get(envelope.digest());
      // One that was passed over goes on ageing, or a primary could always order it last.
      if (guest != null && !report.passedOver().contains(envelope.digest())) {
        if (leave(guest, report)) {
          again.put(guest.sequence, guest);
        }
        anyLeft = true;
      }
    }
    // In their old order, whichever the primary chose.
    again
        .values()
        .forEach(guest -> add(
            guest.envelope,
            Math.min(requireNonNull(guest.age).millis(), patience.timeoutMillis() * 3 / 4)));
    report.usage().keySet().forEach(client -> servedAt.put(client, ticks));
    return anyLeft;
  }

  /** Returns the longest that any client has waited here to be served. */
  long longestWaitMillis() {
    long since = ticks;
    for (Guest guest : guests.values()) {
      since = Math.min(
          since,
          Math.max(
              guest.arrivedAt, servedAt.getOrDefault(guest.envelope.header().client(), 0L)));
    }
    return (ticks - since) * Protocol.TICK_MILLIS;
  }

  /** Removes all the envelopes, and returns them in the order in which they came. */
  List<Envelope> drain() {
    List<Envelope> all = guests.values().stream().map(guest -> guest.envelope).toList();
    all.forEach(envelope -> remove(envelope.digest()));
    return all;
  }

  /** Starts every wait anew, for a view that was entered or has become active. */
  void restart(boolean active) {
    open = active;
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
        ? Protocol.TICK_MILLIS * CUT_OFF_FACTOR
        : sample.behind() ? Protocol.TICK_MILLIS / BEHIND_FACTOR : Protocol.TICK_MILLIS;
    ServedRequests.Ageing ageing = served.tick(millis, sample.executing(), sample.delayMicros());
    Set<ClientId> seen = new HashSet<>();
    for (Guest guest : sample.executed().isPresent() ? forwarded.values() : List.<Guest>of()) {
      ClientId client = guest.envelope.header().client();
      RequestAge age = requireNonNull(guest.age);
      ageing.apply(guest.sequence, client, age);
      if (age.millis() < patience.timeoutMillis()) {
        guest.dueAt = OptionalLong.empty();
      } else if (guest.dueAt.isEmpty()) {
        guest.dueAt = OptionalLong.of(sample.settled());
      }
      boolean overdue = seen.add(client)
          && guest.dueAt.isPresent()
          && sample.executed().getAsLong() >= guest.dueAt.getAsLong()
          && (sample.primaryLost() || ticks >= guest.blamelessUntil);
      boolean resend = !guest.beingRecalled
          && ticks - guest.lastTick >= guest.resendTicks
          && budget.allows(guest.envelope);
      if (!guest.beingRecalled && (overdue || resend)) {
        recall(guest, resend, overdue);
      }
    }
    if (forwarded.size() < guests.size()) {
      guests.values().forEach(this::forwardFirst);
    }
  }

  /**
   * A primary could delay a session's envelopes one after the other, by ordering each too early. So
   * one whose predecessor still waits here is forwarded again at once, with most of its age.
   * Returns whether that is so.
   */
  private boolean leave(Guest guest, SlotReport report) {
    remove(guest.envelope.digest());
    if (guest.age == null) {
      return false;
    }
    if (report.early().contains(guest.envelope.digest()) && hasPredecessor(guest)) {
      return true;
    }
    served.onServed(guest.sequence, guest.envelope, report);
    return false;
  }

  private boolean hasPredecessor(Guest guest) {
    Envelope.Header header = guest.envelope.header();
    return forwarded.headMap(guest.sequence, false).descendingMap().values().stream()
        .limit(PREDECESSOR_SEARCH)
        .map(older -> older.envelope.header())
        .anyMatch(older -> older.client().equals(header.client())
            && older.session().equals(header.session())
            && older.first() < header.first());
  }

  private void forwardFirst(Guest guest) {
    if (guest.age == null && open && budget.allows(guest.envelope)) {
      guest.age = new RequestAge(guest.envelope, guest.carriedMillis, roundsPerTurn);
      guest.sequence = ++forwards;
      forwarded.put(guest.sequence, guest);
      forward(guest);
    }
  }

  /** It may have been executed just before it came here, or under another signature. */
  private void recall(Guest guest, boolean resend, boolean overdue) {
    guest.beingRecalled = true;
    office.recall(guest.envelope, executed -> {
      guest.beingRecalled = false;
      if (executed) {
        remove(guest.envelope.digest());
      } else if (guest.equals(guests.get(guest.envelope.digest()))) {
        if (resend) {
          guest.blamelessUntil = Math.min(guest.blamelessUntil, ticks + GRACE_TICKS);
          guest.resendTicks = Math.min(2 * guest.resendTicks, LAST_RESEND_TICKS);
          forward(guest);
        }
        if (overdue) {
          office.complain(
              "it has not ordered a request of " + guest.envelope.header().client());
        }
      }
    });
  }

  private void forward(Guest guest) {
    guest.lastTick = ticks;
    office.forward(guest.envelope);
  }

  private void remove(Digest envelope) {
    Guest guest = guests.remove(envelope);
    if (guest != null) {
      forwarded.remove(guest.sequence);
      quota.giveBack(guest.envelope.header().client(), guest.envelope);
    }
  }
}
