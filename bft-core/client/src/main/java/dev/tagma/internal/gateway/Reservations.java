package dev.tagma.internal.gateway;

import dev.tagma.internal.util.Warnings;
import io.netty.channel.EventLoop;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;

/**
 * Shares a gateway's memory among the requests and replies of all its connections. One that does
 * not fit waits. While one waits, the connections that hold memory and have stalled are closed.
 *
 * <p>Each range of sizes has a pool of its own, so small messages never wait behind large ones.
 * Requests and replies are apart too, since a request holds its memory while it waits for its
 * reply's. Only the largest share a pool, so whoever holds one of those must reserve nothing more.
 */
@SuppressWarnings("FutureReturnValueIgnored") // Those fail only once the gateway has closed.
public final class Reservations {
  static final long TICK_MILLIS = 250;

  private static final int SMALL_BYTES = 32 << 10;
  private static final int MEDIUM_BYTES = 2 << 20;

  /** What memory is reserved for. */
  public enum Use {
    REQUEST,
    REPLY
  }

  private final Warnings warnings;
  private final Pool smallRequests;
  private final Pool smallReplies;
  private final Pool mediumRequests;
  private final Pool mediumReplies;
  private final Pool large;

  /** The connections that hold or await a reservation. */
  private final Set<Transfers> active = new LinkedHashSet<>();

  private boolean ticking;

  Reservations(long limit, Warnings warnings) {
    this.warnings = warnings;
    smallRequests = new Pool(limit / 16);
    smallReplies = new Pool(limit / 16);
    mediumRequests = new Pool(limit / 4);
    mediumReplies = new Pool(limit / 4);
    large = new Pool(limit / 8 * 3);
  }

  void reserve(Transfers owner, Use use, int bytes, Consumer<Reservation> then) {
    Pool pool = poolFor(use, bytes);
    Reservation reservation = new Reservation(owner, pool, bytes, then);
    owner.reservations.add(reservation);
    active.add(owner);
    scheduleTick(owner.channel.eventLoop());
    if (pool.waiting.isEmpty() && pool.take(reservation)) {
      then.accept(reservation);
    } else {
      pool.waiting.add(reservation);
      pool.admit();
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

  /** Stalls are counted in ticks, so that a pause of the gateway counts against no client. */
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
    for (Transfers each : List.copyOf(active)) {
      if (each.tickAndTellIfStalled()
          && each.reservations.stream().anyMatch(Reservation::keepsOthersWaiting)) {
        warnings.warn("closed the connection from " + each.channel.remoteAddress()
            + ", which was too slow to send a request or to read a reply while others waited for"
            + " its memory; a larger heap (TAGMA_OPTS=-Xmx...) makes room for more");
        each.channel.close();
      }
    }
  }

  /** A part of the memory. When it is unused, it admits a reservation of any size. */
  private static final class Pool {
    final Deque<Reservation> waiting = new ArrayDeque<>();

    private final long size;
    private long used;
    private boolean newestIsNext;

    Pool(long size) {
      this.size = size;
    }

    boolean take(Reservation reservation) {
      reservation.granted = used == 0 || used + reservation.bytes <= size;
      used += reservation.granted ? reservation.bytes : 0;
      return reservation.granted;
    }

    /**
     * Serves the oldest and the newest in turn. So none waits for ever, and a working client does
     * not wait until a long queue of stalled ones has been closed.
     */
    void admit() {
      while (!waiting.isEmpty() && take(newestIsNext ? waiting.getLast() : waiting.getFirst())) {
        Reservation next = newestIsNext ? waiting.removeLast() : waiting.removeFirst();
        newestIsNext = !newestIsNext;
        // Whoever has just released the memory may still refer to it.
        next.owner.channel.eventLoop().execute(next::tellOwner);
      }
    }
  }

  /** So many bytes that a connection may use. They are released at the latest when it closes. */
  public static final class Reservation {
    private final Transfers owner;
    private final Pool pool;
    private final int bytes;
    private Consumer<Reservation> then;
    private boolean granted;
    private boolean outlivesConnection;

    private Reservation(Transfers owner, Pool pool, int bytes, Consumer<Reservation> then) {
      this.owner = owner;
      this.pool = pool;
      this.bytes = bytes;
      this.then = then;
    }

    /** Keeps it until {@link #release}, for memory that closing the connection does not free. */
    public void outliveConnection() {
      outlivesConnection = true;
    }

    /** Gives the bytes back, unless that has been done. */
    public void release() {
      if (owner.reservations.remove(this)) {
        // The callback may refer to the very bytes that are given back.
        then = unused -> {};
        if (granted) {
          pool.used -= bytes;
        } else {
          pool.waiting.remove(this);
        }
        pool.admit();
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

    private void tellOwner() {
      if (owner.channel.isActive()) {
        then.accept(this);
      }
    }
  }
}
