package dev.tagma.internal.metrics;

import dev.tagma.internal.client.ClientFolder;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.message.ClockReadings;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.metrics.Problem.Kind;
import dev.tagma.internal.replica.Monitor;
import dev.tagma.internal.util.Clock;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.function.BiConsumer;
import java.util.function.BooleanSupplier;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** What keeps a replica from doing its part, as far as it can tell by itself. Thread-safe. */
final class Health {
  private static final long ORDERING_STUCK_MILLIS = 10_000;

  private record Report(Monitor.Vitals vitals, long at) {}

  /** The peers that have signed another root than this replica for its checkpoint at a slot. */
  private record OtherRoots(long slot, List<ReplicaId> peers) {
    static final OtherRoots NONE = new OtherRoots(0, List.of());

    String describe() {
      return "its state at slot %s differs from that of %s; is the service deterministic?"
          .formatted(
              slot, peers.stream().map(ReplicaId::toString).collect(Collectors.joining(", ")));
    }
  }

  private final Clock clock;
  private final Supplier<Optional<String>> alarm;
  private final List<DiskWatch> disks;
  private volatile @Nullable Cluster cluster;
  private volatile @Nullable Report last;
  private volatile ClockReadings readings = new ClockReadings(0, 0, 0);
  private volatile BooleanSupplier counterIsAway = () -> false;
  private volatile OtherRoots otherRoots = OtherRoots.NONE;

  /** The stable checkpoint that its own root last failed to match, unless one has matched since. */
  private volatile OptionalLong differedAt = OptionalLong.empty();

  Health(Clock clock, Supplier<Optional<String>> alarm, List<DiskWatch> disks) {
    this.clock = clock;
    this.alarm = alarm;
    this.disks = disks;
  }

  /** Says that the replica is starting as a member of an epoch. */
  void enter(Cluster member, BooleanSupplier away) {
    last = null;
    cluster = member;
    counterIsAway = away;
    otherRoots = OtherRoots.NONE;
    differedAt = OptionalLong.empty();
  }

  /** Says that it is no member, or has stopped. */
  void leave() {
    cluster = null;
    last = null;
  }

  void onTick(Monitor.Vitals vitals) {
    last = new Report(vitals, clock.elapsedMillis());
  }

  void onClock(ClockReadings latest) {
    readings = latest;
  }

  ClockReadings readings() {
    return readings;
  }

  void onOtherRoots(long slot, List<ReplicaId> peers) {
    otherRoots = new OtherRoots(slot, peers);
  }

  void onRootChecked(long slot, boolean matched) {
    differedAt = matched ? OptionalLong.empty() : OptionalLong.of(slot);
  }

  Optional<Cluster> cluster() {
    return Optional.ofNullable(cluster);
  }

  Optional<Monitor.Vitals> vitals() {
    return Optional.ofNullable(last).map(Report::vitals);
  }

  List<Problem> problems() {
    Cluster member = cluster;
    Report report = last;
    List<Problem> problems = new ArrayList<>();
    BiConsumer<Kind, String> found = (kind, text) -> problems.add(new Problem(kind, text));
    alarm.get().ifPresent(text -> found.accept(Kind.COUNTER_CLONED, "ALARM: " + text));
    if (member == null || report == null) {
      found.accept(
          Kind.NOT_RUNNING, member == null ? "it is not running as a member" : "it is starting");
    } else {
      checkOrdering(member, report, found);
      checkWaits(member, report.vitals().waits(), found);
      checkState(member, report.vitals(), found);
      readings.gap().ifPresent(text -> found.accept(Kind.TIME_AHEAD, "it " + text));
      readings.jump().ifPresent(text -> found.accept(Kind.CLOCK_JUMPED, "it " + text));
    }
    checkDisks(found);
    return problems;
  }

  private void checkOrdering(Cluster member, Report report, BiConsumer<Kind, String> found) {
    Monitor.Vitals vitals = report.vitals();
    if (clock.elapsedMillis() - report.at() > ORDERING_STUCK_MILLIS) {
      found.accept(
          Kind.ORDERING_STUCK,
          "its ordering stage has been stuck for over " + seconds(ORDERING_STUCK_MILLIS));
    }
    if (vitals.peers() + 1 < member.quorum()) {
      found.accept(
          Kind.TOO_FEW_PEERS,
          "it reaches %s of the other replicas, and needs %s"
              .formatted(vitals.peers(), member.quorum() - 1));
    }
    if (!vitals.active()) {
      found.accept(Kind.CHANGING_VIEW, "it is changing to view " + vitals.view());
    }
    if (vitals.fetching()) {
      found.accept(Kind.FETCHING, "it is fetching the state");
    }
    if (member.protocol().needsUsig() && counterIsAway.getAsBoolean()) {
      found.accept(Kind.COUNTER_AWAY, "it is waiting for its trusted counter");
    }
  }

  private static void checkWaits(
      Cluster member, Monitor.Waits waits, BiConsumer<Kind, String> found) {
    if (waits.unfinished().isPresent()) {
      found.accept(
          Kind.EXECUTION_STUCK,
          "it " + ToClient.Status.cannotFinish(waits.unfinished().get()));
    } else if (waits.slotMillis() > slotLimitMillis(member)) {
      found.accept(
          Kind.EXECUTION_STUCK,
          "its execution has been at one slot for " + seconds(waits.slotMillis()));
    }
    if (waits.requestMillis() > requestLimitMillis(member)) {
      found.accept(
          Kind.REQUEST_OVERDUE, "a request has waited for " + seconds(waits.requestMillis()));
    }
    if (isCheckpointOverdue(member, waits)) {
      found.accept(
          Kind.NO_STABLE_CHECKPOINT,
          "its latest checkpoint has not become stable in " + seconds(waits.checkpointMillis()));
    }
  }

  private void checkState(Cluster member, Monitor.Vitals vitals, BiConsumer<Kind, String> found) {
    differedAt.ifPresent(slot -> found.accept(
        Kind.STATE_DIFFERS,
        "its state at slot %s was not the stable checkpoint's, and no later one has matched yet; is the service deterministic?"
            .formatted(slot)));
    OtherRoots others = otherRoots;
    // Up to f peers may be lying. Their word counts only while the checkpoint is overdue anyway.
    if (others.slot() > vitals.stored()
        && (others.peers().size() > member.f() || isCheckpointOverdue(member, vitals.waits()))) {
      found.accept(Kind.STATE_DIFFERS, others.describe());
    }
  }

  private void checkDisks(BiConsumer<Kind, String> found) {
    for (DiskWatch disk : disks) {
      disk.space()
          .filter(DiskSpace::isNearlyFull)
          .ifPresent(space -> found.accept(
              Kind.DISK_NEARLY_FULL,
              "the disk of its %s has %s MiB free, and should have %s MiB"
                  .formatted(disk.name(), space.free() >> 20, space.needed() >> 20)));
    }
  }

  /** A call may use its whole time limit, be repeated after a parallel run, and not be alone. */
  private static long slotLimitMillis(Cluster member) {
    return 2L * member.rules().budget().millis() + 5_000;
  }

  /** By then a client with the default timeout has given up. */
  private static long requestLimitMillis(Cluster member) {
    return 1_000L * ClientFolder.defaultTimeoutSeconds(member);
  }

  /** A checkpoint may have to wait for a peer's slow slot, and then for a view change. */
  private static boolean isCheckpointOverdue(Cluster member, Monitor.Waits waits) {
    return waits.checkpointMillis() > slotLimitMillis(member) + requestLimitMillis(member);
  }

  private static String seconds(long millis) {
    return millis / 1_000 + " s";
  }
}
