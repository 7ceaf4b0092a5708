package dev.tagma.internal.replica;

import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.message.Envelope;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.OptionalLong;
import java.util.Set;
import java.util.function.Consumer;

/**
 * The envelopes that clients have sent to a backup. It forwards each to the primary until it has
 * been executed, and complains of one that waits too long. Each ages from when it was first
 * forwarded, so a primary gains nothing by serving others first.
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

  /** What it needs of the replica. */
  interface Office {
    void forward(Envelope envelope);

    /**
     * Asks execution whether an envelope has been executed. The answer comes on the ordering stage.
     */
    void recall(Envelope envelope, Consumer<Boolean> executed);

    void complain(String reason);
  }

  private static final class Guest {
    final Envelope envelope;
    boolean forwarded;
    boolean beingRecalled;
    long since;
    long lastTick;
    int resendTicks = FIRST_RESEND_TICKS;

    long blamelessUntil = Long.MAX_VALUE;

    /**
     * The last settled slot when it fell due. It may lie in any slot up to that, waiting to be
     * executed.
     */
    OptionalLong dueAt = OptionalLong.empty();

    Guest(Envelope envelope) {
      this.envelope = envelope;
    }
  }

  private final Patience patience;
  private final Office office;
  private final Map<Digest, Guest> guests = new LinkedHashMap<>();
  private final Quota<ClientId> quota = new Quota<>();
  private final ForwardingBudget budget = new ForwardingBudget();

  /** Whether the view is active, so that its primary takes what is forwarded. */
  private boolean open;

  private long ticks;

  WaitingRoom(Patience patience, Office office) {
    this.patience = patience;
    this.office = office;
  }

  /** Takes an envelope, unless too much of its client's waits. A client resends what is dropped. */
  void add(Envelope envelope) {
    if (!guests.containsKey(envelope.digest())
        && quota.take(envelope.header().client(), envelope)) {
      Guest guest = new Guest(envelope);
      guests.put(envelope.digest(), guest);
      forwardFirst(guest);
    }
  }

  /** Returns whether any of them had been waiting here. */
  boolean onExecuted(List<Digest> envelopes) {
    int before = guests.size();
    if (before > 0) {
      envelopes.forEach(this::remove);
    }
    return guests.size() < before;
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
    drain().forEach(this::add);
  }

  /**
   * Takes a tick.
   *
   * @param settled the last slot that is to be executed, or is known to be final
   * @param executed the last slot that has run here, or empty while there is no state to ask about
   *     requests
   */
  void tick(long settled, OptionalLong executed, boolean primaryLost) {
    ticks++;
    budget.tick();
    Set<ClientId> seen = new HashSet<>();
    for (Guest guest : guests.values()) {
      if (!guest.forwarded) {
        forwardFirst(guest);
        continue;
      }
      if (executed.isEmpty()) {
        continue;
      }
      boolean oldest = seen.add(guest.envelope.header().client());
      if (guest.dueAt.isEmpty() && patience.hasRunOut(guest.since)) {
        guest.dueAt = OptionalLong.of(settled);
      }
      boolean overdue = oldest
          && guest.dueAt.isPresent()
          && executed.getAsLong() >= guest.dueAt.getAsLong()
          && (primaryLost || ticks >= guest.blamelessUntil);
      boolean resend = !guest.beingRecalled
          && ticks - guest.lastTick >= guest.resendTicks
          && budget.allows(guest.envelope);
      if (!guest.beingRecalled && (overdue || resend)) {
        recall(guest, resend, overdue);
      }
    }
  }

  private void forwardFirst(Guest guest) {
    if (open && budget.allows(guest.envelope)) {
      guest.forwarded = true;
      guest.since = patience.now();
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
      quota.giveBack(guest.envelope.header().client(), guest.envelope);
    }
  }
}
