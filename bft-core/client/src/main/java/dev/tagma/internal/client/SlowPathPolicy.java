package dev.tagma.internal.client;

import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.message.ToClient;
import org.jspecify.annotations.Nullable;

/**
 * Decides when a client stops waiting for a fast quorum and turns to the slow path. Once f+1
 * replies match, the client waits a short, adaptive time for the slowest replicas. The time from
 * f+1 matching replies to a fast quorum is called the <i>lag</i>.
 *
 * <p>After one such wait has expired, or if the average lag is too long, envelopes carry the
 * <i>commit hint</i>, which makes replicas start the slow path without being asked. The hint stays
 * on for a minimum time, and then ends when a fast quorum arrives in time and the average lag is
 * short enough. See the adaptive commit timer in section 4.4, and the commit optimisation in
 * section 4.4.1, of the Zyzzyva dissertation (Kotla, 2008).
 */
final class SlowPathPolicy {
  private static final long MIN_WAIT_MILLIS = 20;

  /**
   * The slowest replica may add this many round trips to a call, plus {@link #JITTER_MILLIS}. If
   * its average lag is longer, the client prefers the slow path.
   */
  private static final int TOLERATED_ROUND_TRIPS = 2;

  private static final int JITTER_MILLIS = 3;
  /** Each new sample moves a moving average by 1/8 of the difference between the two. */
  private static final int SMOOTHING = 8;

  /**
   * The client waits for this many times the average lag, within the bounds in {@link #waitMillis}.
   */
  private static final int LAGS_PER_WAIT = 3;

  /**
   * After this many timely fast quorums, an expired wait is treated as a one-off, such as a garbage
   * collection, and the backoff of the commit hint starts again from its minimum.
   */
  private static final int TIMELY_QUORUMS_TO_RESET_BACKOFF = 100;

  private final ClusterConfig cluster;
  private final ReplicaConnections replicas;

  /**
   * The minimum time for which the commit hint stays on, which doubles each time the hint is turned
   * on. Without it, a faulty replica that replies only while the hint is on could cost the client a
   * wait for every second envelope.
   */
  private final Backoff hintBackoff = new Backoff();

  /** A moving average of the time from sending an envelope to having f+1 matching replies. */
  private double roundTripMillis;

  /** A moving average of the time from having f+1 matching replies to having a fast quorum. */
  private double lagMillis;

  private boolean isHintOn;
  private long hintStartedAt;

  /** How many fast quorums have arrived in time since the commit hint last ended. */
  private long timelyQuorums;

  /**
   * An envelope that completed without a fast quorum. Its late replies are still counted, to learn
   * whether the slowest replicas are fast enough again.
   */
  private @Nullable InFlightEnvelope watched;

  SlowPathPolicy(ClusterConfig cluster, ReplicaConnections replicas) {
    this.cluster = cluster;
    this.replicas = replicas;
  }

  /**
   * Returns how long to wait for a fast quorum once f+1 replies match: max(20 ms, min(3 * lag, 2 *
   * round trip + 3 ms)), using the averages. For example, a lag of 10 ms and a round trip of 50 ms
   * give 30 ms.
   */
  long waitMillis() {
    return Math.max(
        MIN_WAIT_MILLIS, (long) Math.min(toleratedLagMillis(), LAGS_PER_WAIT * lagMillis));
  }

  /**
   * Returns whether a new envelope should carry the commit hint. Under a protocol that speculates,
   * it does while the hint is on, or while too few replicas are connected for a fast quorum.
   */
  boolean wantsHint() {
    return cluster.protocol().speculates() && (isHintOn || !replicas.isFastQuorumConnected());
  }

  /**
   * Turns the commit hint on, because a wait for a fast quorum has expired or the average lag is
   * too long.
   */
  void onFastQuorumTooSlow(long now) {
    if (!isHintOn) {
      isHintOn = true;
      if (timelyQuorums >= TIMELY_QUORUMS_TO_RESET_BACKOFF
          || now - hintStartedAt > 2 * Backoff.MAX_MILLIS) {
        hintBackoff.reset();
      }
      timelyQuorums = 0;
      hintStartedAt = now;
      hintBackoff.start(now);
    }
  }

  void onCompleted(InFlightEnvelope envelope, long now) {
    // Cap the sample, so that an envelope that was delayed by an outage hardly moves the average.
    double roundTrip = Math.min(
        (double) (now - envelope.sentAt() - envelope.millisSinceCandidate(now)),
        2 * roundTripMillis + MIN_WAIT_MILLIS);
    roundTripMillis += (roundTrip - roundTripMillis) / SMOOTHING;
    if (envelope.hasFastQuorum()) {
      recordLag(envelope.millisSinceCandidate(now), now);
    } else if (watched == null || watched.millisSinceCandidate(now) > maxLagMillis()) {
      watched = envelope;
    }
  }

  /**
   * Counts a late reply to the {@link #watched} envelope, and records the lag if the reply
   * completes a fast quorum.
   */
  void onReply(ReplicaId sender, ToClient.Reply reply, long now) {
    if (watched != null && watched.isAnsweredBy(reply)) {
      watched.addReply(sender, reply, now);
      if (watched.hasFastQuorum()) {
        recordLag(watched.millisSinceCandidate(now), now);
        watched = null;
      }
    }
  }

  /**
   * Records the lag of one fast quorum, and turns the commit hint on or off. The hint also goes on
   * if the average lag is too long, because a replica that always replies just before the wait
   * expires would otherwise slow down every call.
   */
  private void recordLag(long lag, long now) {
    lagMillis += (Math.min((double) lag, maxLagMillis()) - lagMillis) / SMOOTHING;
    if (lagMillis > toleratedLagMillis()) {
      onFastQuorumTooSlow(now);
    } else if (lag < waitMillis() && hintBackoff.isOver(now)) {
      isHintOn = false;
      timelyQuorums++;
    }
  }

  private double toleratedLagMillis() {
    return TOLERATED_ROUND_TRIPS * roundTripMillis + JITTER_MILLIS;
  }

  /**
   * Returns the lag beyond which a reply is treated as if it never came. Samples of the lag are
   * capped at this value.
   */
  private double maxLagMillis() {
    return Math.max(MIN_WAIT_MILLIS, 2 * toleratedLagMillis());
  }
}
