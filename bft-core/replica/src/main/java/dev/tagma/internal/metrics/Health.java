package dev.tagma.internal.metrics;

import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.replica.Monitor;
import dev.tagma.internal.util.Clock;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/** What keeps a replica from doing its part, as far as it can tell by itself. Thread-safe. */
public final class Health {
  private static final long STUCK_MILLIS = 10_000;

  private record Report(Monitor.Vitals vitals, long at) {}

  private final Clock clock;
  private volatile @Nullable Cluster cluster;
  private volatile @Nullable Report last;
  private volatile BooleanSupplier counterIsAway = () -> false;

  public Health(Clock clock) {
    this.clock = clock;
  }

  /** Says that the replica is starting as a member of an epoch. */
  public void enter(Cluster member, BooleanSupplier away) {
    last = null;
    cluster = member;
    counterIsAway = away;
  }

  /** Says that it is no member, or has stopped. */
  public void leave() {
    cluster = null;
    last = null;
  }

  public void onTick(Monitor.Vitals vitals) {
    last = new Report(vitals, clock.elapsedMillis());
  }

  Optional<Cluster> cluster() {
    return Optional.ofNullable(cluster);
  }

  Optional<Monitor.Vitals> vitals() {
    return Optional.ofNullable(last).map(Report::vitals);
  }

  /** Returns a line for each thing that is wrong. */
  public List<String> problems() {
    Cluster member = cluster;
    Report report = last;
    if (member == null || report == null) {
      return List.of(member == null ? "it is not running as a member" : "it is starting");
    }
    Monitor.Vitals vitals = report.vitals();
    List<String> problems = new ArrayList<>();
    if (clock.elapsedMillis() - report.at() > STUCK_MILLIS) {
      problems.add("its ordering stage has been stuck for over " + STUCK_MILLIS / 1000 + " s");
    }
    if (vitals.peers() + 1 < member.quorum()) {
      problems.add("it reaches %s of the other replicas, and needs %s"
          .formatted(vitals.peers(), member.quorum() - 1));
    }
    if (!vitals.active()) {
      problems.add("it is changing to view " + vitals.view());
    }
    if (vitals.fetching()) {
      problems.add("it is fetching the state");
    }
    if (member.protocol().needsUsig() && counterIsAway.getAsBoolean()) {
      problems.add("it is waiting for its trusted counter");
    }
    return problems;
  }
}
