package dev.tagma.internal.client;

import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.message.ToClient;
import org.jspecify.annotations.Nullable;

/**
 * Decides how long to wait for the slowest replicas once f+1 have replied, and when not to wait at
 * all. After one wait in vain, envelopes carry the commit hint, until a fast quorum is seen again.
 */
final class Stragglers {
  private static final long MIN_WAIT_MILLIS = 20;

  /**
   * What the slowest replica may add to a call: so many times what the others take, and a little
   * for jitter.
   */
  private static final int TOLERATED_ROUND_TRIPS = 2;

  private static final int JITTER_MILLIS = 3;
  private static final int SMOOTHING = 8;

  private static final int LAGS_PER_WAIT = 3;

  /** A stall after so many timely flights is taken for a hiccup, such as a garbage collection. */
  private static final int TIMELY_TO_FORGIVE = 100;

  private final Cluster cluster;
  private final Replicas replicas;

  /**
   * Keeps a replica that replies only while the hint is on from costing a wait for every other
   * envelope.
   */
  private final Backoff hint = new Backoff();

  /** How long f+1 equal replies usually take, and how much longer a fast quorum. */
  private double roundTripMillis;

  private double lagMillis;
  private boolean hinting;
  private long hintedAt;

  /** The fast quorums that have come in time since the hint last ended. */
  private long timely;

  /** A flight that has landed without a fast quorum, and whose late replies are still counted. */
  private @Nullable Flight watched;

  Stragglers(Cluster cluster, Replicas replicas) {
    this.cluster = cluster;
    this.replicas = replicas;
  }

  long waitMillis() {
    return Math.max(MIN_WAIT_MILLIS, (long) Math.min(tolerance(), LAGS_PER_WAIT * lagMillis));
  }

  boolean wantsHint() {
    return cluster.protocol().speculates() && (hinting || !replicas.haveFastQuorum());
  }

  void onWaitedInVain(long now) {
    if (!hinting) {
      hinting = true;
      if (timely >= TIMELY_TO_FORGIVE || now - hintedAt > 2 * Backoff.MAX_MILLIS) {
        hint.reset();
      }
      timely = 0;
      hintedAt = now;
      hint.start(now);
    }
  }

  void onLanded(Flight flight, long now) {
    // One that was held up by an outage counts for little.
    double roundTrip = Math.min(
        (double) (now - flight.sentAt() - flight.lag(now)), 2 * roundTripMillis + MIN_WAIT_MILLIS);
    roundTripMillis += (roundTrip - roundTripMillis) / SMOOTHING;
    if (flight.hasFastQuorum()) {
      observe(flight.lag(now), now);
    } else if (watched == null || watched.lag(now) > horizon()) {
      watched = flight;
    }
  }

  void onReply(ReplicaId sender, ToClient.Reply reply, long now) {
    if (watched != null && watched.first() == reply.first()) {
      watched.count(sender, reply, now);
      if (watched.hasFastQuorum()) {
        observe(watched.lag(now), now);
        watched = null;
      }
    }
  }

  /**
   * A replica that always replies just in time would never be waited for in vain, so its usual lag
   * counts too.
   */
  private void observe(long lag, long now) {
    lagMillis += (Math.min((double) lag, horizon()) - lagMillis) / SMOOTHING;
    if (lagMillis > tolerance()) {
      onWaitedInVain(now);
    } else if (lag < waitMillis() && hint.isOver(now)) {
      hinting = false;
      timely++;
    }
  }

  private double tolerance() {
    return TOLERATED_ROUND_TRIPS * roundTripMillis + JITTER_MILLIS;
  }

  /** Returns the lag beyond which a reply is as good as none. */
  private double horizon() {
    return Math.max(MIN_WAIT_MILLIS, 2 * tolerance());
  }
}
