package dev.tagma.internal.replica.time;

import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.message.ClockReadings;
import dev.tagma.internal.protocol.Host;
import java.util.Comparator;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.stream.Stream;

/**
 * Decides which time a primary gives a batch, and which batch times a backup accepts, within one
 * epoch. Thread-safe.
 *
 * <p>Normally a batch gets the time of the primary's clock. But a batch cannot set the agreed time
 * back, so after the clocks had been a day ahead, the agreed time would stand still for a day. To
 * avoid that, each replica keeps a <i>running time</i>: the agreed time plus the time that has
 * elapsed since. While the running time is more than {@link Host#SKEW_MILLIS} ahead of their
 * clocks, replicas report it to each other, and the primary gives batches the latest running time
 * that a quorum has reached.
 *
 * <p>A replica adopts a reported time only once f+1 peers have reached it. So no running time
 * passes the highest one of a correct replica, and a Byzantine primary cannot push the agreed time
 * ahead.
 */
public class BatchClock {
  /**
   * The running time advances at this fraction of real time, so that its lead over the clock slowly
   * shrinks.
   */
  private static final double RATE = 0.99;

  private static final long REPORT_INTERVAL_MILLIS = 500;

  /**
   * How long a peer's report stays valid. Reports expire because a peer that restarts may lose the
   * running time that it reported before.
   */
  private static final long REPORT_VALID_MILLIS = 1_500;

  /**
   * The amount that is subtracted from each reported time, because peers' clocks run at slightly
   * different rates.
   */
  private static final long REPORT_MARGIN_MILLIS = 20;

  /**
   * A running time, which had the value {@code time} when the elapsed-time clock read
   * {@code since}.
   */
  private record RunningTime(long time, long since) {
    long at(long elapsed) {
      return time + (long) (RATE * (elapsed - since));
    }
  }

  private final SteadyClock clock;
  private final int f;
  private final int quorum;
  private final Map<ReplicaId, RunningTime> reports = new HashMap<>();
  private RunningTime running = new RunningTime(0, 0);
  private long agreed;
  private long nextReport;

  public BatchClock(SteadyClock clock, ClusterConfig cluster) {
    this.clock = clock;
    f = cluster.f();
    quorum = cluster.quorum();
  }

  /**
   * Returns the time for a batch that is proposed now. That is normally the time of the
   * {@link SteadyClock}. If the running time is more than {@link Host#SKEW_MILLIS} ahead of that
   * clock, it is the latest running time that a quorum has reached, or the agreed time while too
   * few peers have reported. It is never before the steady clock.
   */
  public synchronized long now() {
    SteadyClock.Reading now = clock.read();
    if (!isAhead(now)) {
      return now.steady();
    }
    Stream<Long> times = Stream.concat(Stream.of(running.at(now.elapsed())), reported(now));
    return Math.max(now.steady(), highestReachedBy(quorum, times).orElse(agreed));
  }

  /**
   * Returns the latest batch time that this replica accepts now: {@code max(max(host clock, steady
   * clock) + SKEW_MILLIS, running time)}. The host's clock counts even just after a jump. Otherwise
   * a backup whose machine had been suspended would delay correct batches, and hold up the other
   * replicas.
   */
  public synchronized long latest() {
    SteadyClock.Reading now = clock.read();
    return Math.max(
        Math.max(now.host(), now.steady()) + Host.SKEW_MILLIS, running.at(now.elapsed()));
  }

  public synchronized ClockReadings read() {
    SteadyClock.Reading now = clock.read();
    return new ClockReadings(
        now.host(), now.steady(), Math.max(now.steady(), running.at(now.elapsed())));
  }

  /** Records the agreed time. Execution calls this whenever it may have changed that time. */
  public synchronized void onAgreed(long time) {
    long elapsed = clock.read().elapsed();
    // The agreed time goes back only after a rollback, or when an admin has set it back. The
    // running time must then go back too.
    if (time < agreed || time > running.at(elapsed)) {
      running = new RunningTime(time, elapsed);
    }
    agreed = time;
  }

  /**
   * Records a peer's running time, and advances this replica's own to the latest time that f+1
   * peers have reached. At least one of those peers is correct.
   */
  public synchronized void onReport(ReplicaId peer, long time) {
    SteadyClock.Reading now = clock.read();
    reports.put(peer, new RunningTime(time - REPORT_MARGIN_MILLIS, now.elapsed()));
    highestReachedBy(f + 1, reported(now))
        .filter(reached -> reached > running.at(now.elapsed()))
        .ifPresent(reached -> running = new RunningTime(reached, now.elapsed()));
  }

  /**
   * Returns the running time if a report to the peers is due. Reports are due twice a second while
   * the running time is more than {@link Host#SKEW_MILLIS} ahead of the steady clock.
   */
  public synchronized OptionalLong takeReport() {
    SteadyClock.Reading now = clock.read();
    if (!isAhead(now) || now.elapsed() < nextReport) {
      return OptionalLong.empty();
    }
    nextReport = now.elapsed() + REPORT_INTERVAL_MILLIS;
    return OptionalLong.of(running.at(now.elapsed()));
  }

  private boolean isAhead(SteadyClock.Reading now) {
    return running.at(now.elapsed()) > now.steady() + Host.SKEW_MILLIS;
  }

  private Stream<Long> reported(SteadyClock.Reading now) {
    return reports.values().stream()
        .filter(report -> now.elapsed() - report.since() <= REPORT_VALID_MILLIS)
        .map(report -> report.at(now.elapsed()));
  }

  /**
   * Returns the highest time that at least {@code count} of the given times have reached, or empty
   * if there are fewer. For example, with a count of 2 and the times 9, 7 and 4, it returns 7.
   */
  private static Optional<Long> highestReachedBy(int count, Stream<Long> times) {
    return times.sorted(Comparator.reverseOrder()).skip(count - 1L).findFirst();
  }
}
