package dev.tagma.internal.replica;

import dev.tagma.internal.cluster.Cluster;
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
 * Decides which time a replica gives a batch, and which times it accepts, in one epoch.
 * Thread-safe.
 *
 * <p>Normally that is the time of its clock. But a batch cannot set the agreed time back, so after
 * clocks were a day ahead it would stand still for a day. So each replica keeps a <i>running
 * time</i>: the agreed time, and what has elapsed since. While that is far ahead of their clocks,
 * the replicas report it to each other, and the primary gives batches the latest time that a quorum
 * has reached. No replica's running time ever passes the highest of a correct one, so a faulty
 * primary cannot push it ahead.
 */
public class BatchClock {
  /** A running time is a little slow, so that its lead on the clock shrinks. */
  private static final double RATE = 0.99;

  private static final long REPORT_MILLIS = 500;

  /** A peer that has restarted may have lost the time that it reported before. */
  private static final long REPORT_LASTS_MILLIS = 1_500;

  /** Peers' clocks run at slightly different rates, so a report is taken as this much less. */
  private static final long REPORT_MARGIN_MILLIS = 20;

  /** A time, and the elapsed time at which it held. */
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

  public BatchClock(SteadyClock clock, Cluster cluster) {
    this.clock = clock;
    f = cluster.f();
    quorum = cluster.quorum();
  }

  /** Returns the time for a batch that is proposed now. */
  public synchronized long now() {
    SteadyClock.Reading now = clock.read();
    if (!isAhead(now)) {
      return now.own();
    }
    Stream<Long> times = Stream.concat(Stream.of(running.at(now.elapsed())), reported(now));
    return Math.max(now.own(), highest(quorum, times).orElse(agreed));
  }

  /**
   * Returns the latest time that a batch may have now. The host's clock counts even just after a
   * jump, or a backup whose machine was suspended would hold up the others.
   */
  public synchronized long latest() {
    SteadyClock.Reading now = clock.read();
    return Math.max(Math.max(now.host(), now.own()) + Host.SKEW_MILLIS, running.at(now.elapsed()));
  }

  synchronized ClockReadings read() {
    SteadyClock.Reading now = clock.read();
    return new ClockReadings(now.host(), now.own(), Math.max(now.own(), running.at(now.elapsed())));
  }

  /** Takes the agreed time whenever execution has changed it. */
  synchronized void onAgreed(long time) {
    long elapsed = clock.read().elapsed();
    // It is lower than before only if a rollback or an admin has set it back.
    if (time < agreed || time > running.at(elapsed)) {
      running = new RunningTime(time, elapsed);
    }
    agreed = time;
  }

  /** Takes a peer's running time. What f+1 peers have reached, a correct one has. */
  synchronized void onReport(ReplicaId peer, long time) {
    SteadyClock.Reading now = clock.read();
    reports.put(peer, new RunningTime(time - REPORT_MARGIN_MILLIS, now.elapsed()));
    highest(f + 1, reported(now))
        .filter(reached -> reached > running.at(now.elapsed()))
        .ifPresent(reached -> running = new RunningTime(reached, now.elapsed()));
  }

  /** Returns the running time, if the peers are now to be told of it. */
  synchronized OptionalLong takeReport() {
    SteadyClock.Reading now = clock.read();
    if (!isAhead(now) || now.elapsed() < nextReport) {
      return OptionalLong.empty();
    }
    nextReport = now.elapsed() + REPORT_MILLIS;
    return OptionalLong.of(running.at(now.elapsed()));
  }

  private boolean isAhead(SteadyClock.Reading now) {
    return running.at(now.elapsed()) > now.own() + Host.SKEW_MILLIS;
  }

  private Stream<Long> reported(SteadyClock.Reading now) {
    return reports.values().stream()
        .filter(report -> now.elapsed() - report.since() <= REPORT_LASTS_MILLIS)
        .map(report -> report.at(now.elapsed()));
  }

  /** Returns the highest time that so many have reached. */
  private static Optional<Long> highest(int count, Stream<Long> times) {
    return times.sorted(Comparator.reverseOrder()).skip(count - 1L).findFirst();
  }
}
