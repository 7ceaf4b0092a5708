package dev.tagma.internal.gateway.memory;

import dev.tagma.internal.text.RateLimitedLogger;
import io.netty.channel.EventLoop;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;

/**
 * Divides a gateway's memory among the requests and replies of all its connections. A reservation
 * that does not fit waits. While it waits, other connections that hold memory in the same pool are
 * closed if they have stalled, as {@link ConnectionTransfers} defines it.
 *
 * <p>Small messages (up to 32 KiB), medium ones (up to 2 MiB) and large ones have separate pools,
 * so a small message never waits behind a large one. Requests and replies have separate pools too.
 * A request keeps its memory while it waits for its reply's memory, so one pool for both could
 * deadlock. Only large requests and replies share a pool, so a caller that holds a large
 * reservation must not wait for another.
 */
@SuppressWarnings(
    "FutureReturnValueIgnored") // Scheduling and closing fail only once the gateway has closed.
public final class MemoryReservations {
  static final long TICK_MILLIS = 250;

  private static final int SMALL_BYTES = 32 << 10;
  private static final int MEDIUM_BYTES = 2 << 20;

  /** What a reservation is for, which together with its size selects the pool. */
  public enum Use {
    REQUEST,
    REPLY
  }

  private final RateLimitedLogger warnings;
  private final Pool smallRequests;
  private final Pool smallReplies;
  private final Pool mediumRequests;
  private final Pool mediumReplies;
  private final Pool large;

  /** The connections that hold a reservation or are waiting for one. */
  private final Set<ConnectionTransfers> active = new LinkedHashSet<>();

  private boolean ticking;

  MemoryReservations(long limit, RateLimitedLogger warnings) {
    this.warnings = warnings;
    smallRequests = new Pool(limit / 16);
    smallReplies = new Pool(limit / 16);
    mediumRequests = new Pool(limit / 4);
    mediumReplies = new Pool(limit / 4);
    large = new Pool(limit / 8 * 3);
  }

  void reserve(ConnectionTransfers owner, Use use, int bytes, Consumer<Reservation> onGranted) {
    Pool pool = poolFor(use, bytes);
    Reservation reservation = new Reservation(owner, pool, bytes, onGranted);
    owner.reservations.add(reservation);
    active.add(owner);
    scheduleTick(owner.channel.eventLoop());
    if (pool.waiting.isEmpty() && pool.tryGrant(reservation)) {
      onGranted.accept(reservation);
    } else {
      pool.waiting.add(reservation);
      pool.grantWaiting();
    }
  }

  private Pool poolFor(Use use, int bytes) {
    if (bytes <= SMALL_BYTES) {
      return use == Use.REQUEST ? smallRequests : smallReplies;
    }
    if (bytes <= MEDIUM_BYTES) {
      return use == Use.REQUEST ? mediumRequests : mediumReplies;
    }
    return large;
  }

  /**
   * Schedules the next <i>tick</i>: the check for stalled connections, which runs every 250 ms.
   * Stalls are counted in ticks instead of elapsed time, so that a pause of the gateway itself does
   * not count against any peer.
   */
  private void scheduleTick(EventLoop loop) {
    if (!ticking) {
      ticking = true;
      loop.schedule(() -> tick(loop), TICK_MILLIS, TimeUnit.MILLISECONDS);
    }
  }

  private void tick(EventLoop loop) {
    ticking = false;
    active.removeIf(each -> each.reservations.isEmpty());
    if (!active.isEmpty()) {
      scheduleTick(loop);
    }
    for (ConnectionTransfers each : List.copyOf(active)) {
      if (each.tickAndCheckStalled()
          && each.reservations.stream().anyMatch(Reservation::keepsOthersWaiting)) {
        warnings.warn("closed the connection from " + each.channel.remoteAddress()
            + ", which was too slow to send a request or to read a reply while others waited for"
            + " its memory; a larger heap (TAGMA_OPTS=-Xmx...) makes room for more");
        each.channel.close();
      }
    }
  }

  /**
   * The memory for one class of messages. An unused pool grants a reservation of any size, so that
   * a message larger than the pool does not wait for ever.
   */
  private static final class Pool {
    final Deque<Reservation> waiting = new ArrayDeque<>();

    private final long size;
    private long used;
    private boolean newestIsNext;

    Pool(long size) {
      this.size = size;
    }

    boolean tryGrant(Reservation reservation) {
      reservation.granted = used == 0 || used + reservation.bytes <= size;
      used += reservation.granted ? reservation.bytes : 0;
      return reservation.granted;
    }

    /**
     * Grants waiting reservations while they fit, alternating between the oldest and the newest.
     * Serving the oldest means that none waits for ever. Serving the newest means that a working
     * peer need not wait until a long queue of stalled peers has been closed.
     */
    void grantWaiting() {
      while (!waiting.isEmpty()
          && tryGrant(newestIsNext ? waiting.getLast() : waiting.getFirst())) {
        Reservation next = newestIsNext ? waiting.removeLast() : waiting.removeFirst();
        newestIsNext = !newestIsNext;
        // Notify the owner in a later task, because the code that has just released the memory may
        // still refer to it.
        next.owner.channel.eventLoop().execute(next::notifyOwner);
      }
    }
  }

  /**
   * A number of bytes that one connection may use. They are released when the connection closes at
   * the latest, unless {@link #outliveConnection} was called.
   */
  public static final class Reservation {
    private final ConnectionTransfers owner;
    private final Pool pool;
    private final int bytes;
    private Consumer<Reservation> onGranted;
    private boolean granted;
    private boolean outlivesConnection;

    private Reservation(
        ConnectionTransfers owner, Pool pool, int bytes, Consumer<Reservation> onGranted) {
      this.owner = owner;
      this.pool = pool;
      this.bytes = bytes;
      this.onGranted = onGranted;
    }

    /**
     * Keeps this reservation until {@link #release} is called, even if the connection closes first.
     * Use it for memory that closing the connection does not free.
     */
    public void outliveConnection() {
      outlivesConnection = true;
    }

    /** Returns the bytes to the pool, or stops waiting for them. Calling it again has no effect. */
    public void release() {
      if (owner.reservations.remove(this)) {
        // Drop the callback, because it may refer to the very bytes that are being released.
        onGranted = unused -> {};
        if (granted) {
          pool.used -= bytes;
        } else {
          pool.waiting.remove(this);
        }
        pool.grantWaiting();
      }
    }

    int heldBytes() {
      return granted ? bytes : 0;
    }

    void onConnectionClosed() {
      if (!outlivesConnection) {
        release();
      }
    }

    private boolean keepsOthersWaiting() {
      return granted && pool.waiting.stream().anyMatch(other -> !other.owner.equals(owner));
    }

    private void notifyOwner() {
      if (owner.channel.isActive()) {
        onGranted.accept(this);
      }
    }
  }
}
