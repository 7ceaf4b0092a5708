package dev.tagma.internal.metrics;

import dev.tagma.internal.client.ClientFolder;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.message.ClockReadings;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.metrics.HealthProblem.Kind;
import dev.tagma.internal.replica.env.ReplicaListener;
import dev.tagma.internal.time.Clock;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.function.BiConsumer;
import java.util.function.BooleanSupplier;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * Finds the problems that {@code /health} reports: whatever keeps a replica from doing its part, as
 * far as the replica can tell by itself. Thread-safe.
 */
final class HealthChecker {
  /** The ordering stage counts as stuck if it has not reported its status for this long. */
  private static final long ORDERING_STUCK_MILLIS = 10_000;

  /** A status from the ordering stage, and when it arrived by {@link Clock#elapsedMillis}. */
  private record TimedStatus(ReplicaListener.Status status, long at) {}

  /**
   * The peers that have signed a different state root than this replica's for the checkpoint at a
   * slot.
   */
  private record RootMismatch(long slot, List<ReplicaId> peers) {
    static final RootMismatch NONE = new RootMismatch(0, List.of());

    String describe() {
      return "its state at slot %s differs from that of %s; is the service deterministic?"
          .formatted(
              slot, peers.stream().map(ReplicaId::toString).collect(Collectors.joining(", ")));
    }
  }

  private final Clock clock;
  private final Supplier<Optional<String>> alarm;
  private final List<DiskSpaceSampler> disks;
  /** The current epoch's configuration, or null while the replica is not running as a member. */
  private volatile @Nullable ClusterConfig cluster;
  /** The latest status in this epoch, or null before the first. */
  private volatile @Nullable TimedStatus lastStatus;

  private volatile ClockReadings readings = new ClockReadings(0, 0, 0);
  private volatile BooleanSupplier counterIsUnreachable = () -> false;
  private volatile RootMismatch rootMismatch = RootMismatch.NONE;

  /**
   * The slot of the latest stable checkpoint whose state root differed from this replica's own. It
   * is cleared when the root of a later checkpoint matches.
   */
  private volatile OptionalLong differedAt = OptionalLong.empty();

  HealthChecker(Clock clock, Supplier<Optional<String>> alarm, List<DiskSpaceSampler> disks) {
    this.clock = clock;
    this.alarm = alarm;
    this.disks = disks;
  }

  /**
   * Records that the replica is starting as a member of an epoch, and forgets what was reported in
   * the previous epoch.
   */
  void onMemberStarted(ClusterConfig config, BooleanSupplier isUnreachable) {
    lastStatus = null;
    cluster = config;
    counterIsUnreachable = isUnreachable;
    rootMismatch = RootMismatch.NONE;
    differedAt = OptionalLong.empty();
  }

  /** Records that the replica has stopped running as a member. */
  void onMemberStopped() {
    cluster = null;
    lastStatus = null;
  }

  void onTick(ReplicaListener.Status status) {
    lastStatus = new TimedStatus(status, clock.elapsedMillis());
  }

  void onClock(ClockReadings latest) {
    readings = latest;
  }

  ClockReadings readings() {
    return readings;
  }

  void onOtherRoots(long slot, List<ReplicaId> peers) {
    rootMismatch = new RootMismatch(slot, peers);
  }

  void onRootChecked(long slot, boolean matched) {
    differedAt = matched ? OptionalLong.empty() : OptionalLong.of(slot);
  }

  Optional<ClusterConfig> cluster() {
    return Optional.ofNullable(cluster);
  }

  Optional<ReplicaListener.Status> status() {
    return Optional.ofNullable(lastStatus).map(TimedStatus::status);
  }

  /** Returns the replica's current problems. The list is empty if the replica is healthy. */
  List<HealthProblem> problems() {
    ClusterConfig config = cluster;
    TimedStatus timedStatus = lastStatus;
    List<HealthProblem> problems = new ArrayList<>();
    BiConsumer<Kind, String> addProblem =
        (kind, text) -> problems.add(new HealthProblem(kind, text));
    alarm.get().ifPresent(text -> addProblem.accept(Kind.COUNTER_CLONED, "ALARM: " + text));
    if (config == null || timedStatus == null) {
      addProblem.accept(
          Kind.NOT_RUNNING, config == null ? "it is not running as a member" : "it is starting");
    } else {
      checkOrdering(config, timedStatus, addProblem);
      checkWaits(config, timedStatus.status().waits(), addProblem);
      checkState(config, timedStatus.status(), addProblem);
      readings.gapWarning().ifPresent(text -> addProblem.accept(Kind.TIME_AHEAD, "it " + text));
      readings.jumpWarning().ifPresent(text -> addProblem.accept(Kind.CLOCK_JUMPED, "it " + text));
    }
    checkDisks(addProblem);
    return problems;
  }

  private void checkOrdering(
      ClusterConfig config, TimedStatus timedStatus, BiConsumer<Kind, String> addProblem) {
    ReplicaListener.Status status = timedStatus.status();
    if (clock.elapsedMillis() - timedStatus.at() > ORDERING_STUCK_MILLIS) {
      addProblem.accept(
          Kind.ORDERING_STUCK,
          "its ordering stage has been stuck for over " + seconds(ORDERING_STUCK_MILLIS));
    }
    if (status.peers() + 1 < config.quorum()) {
      addProblem.accept(
          Kind.TOO_FEW_PEERS,
          "it reaches %s of the other replicas, and needs %s"
              .formatted(status.peers(), config.quorum() - 1));
    }
    if (!status.active()) {
      addProblem.accept(Kind.CHANGING_VIEW, "it is changing to view " + status.view());
    }
    if (status.fetching()) {
      addProblem.accept(Kind.FETCHING, "it is fetching the state");
    }
    if (config.protocol().needsUsig() && counterIsUnreachable.getAsBoolean()) {
      addProblem.accept(Kind.COUNTER_AWAY, "it is waiting for its trusted counter");
    }
  }

  private static void checkWaits(
      ClusterConfig config, ReplicaListener.Waits waits, BiConsumer<Kind, String> addProblem) {
    if (waits.stuckOperation().isPresent()) {
      addProblem.accept(
          Kind.EXECUTION_STUCK,
          "it " + ToClient.Status.stuckWarning(waits.stuckOperation().get()));
    } else if (waits.slotMillis() > slotLimitMillis(config)) {
      addProblem.accept(
          Kind.EXECUTION_STUCK,
          "its execution has been at one slot for " + seconds(waits.slotMillis()));
    }
    if (waits.requestMillis() > requestLimitMillis(config)) {
      addProblem.accept(
          Kind.REQUEST_OVERDUE, "a request has waited for " + seconds(waits.requestMillis()));
    }
    if (isCheckpointOverdue(config, waits)) {
      addProblem.accept(
          Kind.NO_STABLE_CHECKPOINT,
          "its latest checkpoint has not become stable in " + seconds(waits.checkpointMillis()));
    }
  }

  private void checkState(
      ClusterConfig config, ReplicaListener.Status status, BiConsumer<Kind, String> addProblem) {
    differedAt.ifPresent(slot -> addProblem.accept(
        Kind.STATE_DIFFERS,
        "its state at slot %s was not the stable checkpoint's, and no later one has matched yet; is the service deterministic?"
            .formatted(slot)));
    RootMismatch mismatch = rootMismatch;
    // Up to f peers may sign false roots. So a mismatch with at most f peers counts only while the
    // checkpoint is overdue, when the replica is unhealthy anyway.
    if (mismatch.slot() > status.stored()
        && (mismatch.peers().size() > config.f() || isCheckpointOverdue(config, status.waits()))) {
      addProblem.accept(Kind.STATE_DIFFERS, mismatch.describe());
    }
  }

  private void checkDisks(BiConsumer<Kind, String> addProblem) {
    for (DiskSpaceSampler disk : disks) {
      disk.space()
          .filter(DiskSpace::isNearlyFull)
          .ifPresent(space -> addProblem.accept(
              Kind.DISK_NEARLY_FULL,
              "the disk of its %s has %s MiB free, and should have %s MiB"
                  .formatted(disk.name(), space.free() >> 20, space.needed() >> 20)));
    }
  }

  /**
   * Returns how long execution may stay at one slot before that counts as a problem: twice a call's
   * time limit plus 5 s, which is 15 s by default. A command may use its whole limit in an early
   * run and again when it runs in order, and the slot holds other calls too.
   */
  private static long slotLimitMillis(ClusterConfig config) {
    return 2L * config.rules().budget().millis() + 5_000;
  }

  /**
   * Returns how long a request may wait before that counts as a problem. The limit is a client's
   * default timeout, after which such a client has given up.
   */
  private static long requestLimitMillis(ClusterConfig config) {
    return 1_000L * ClientFolder.defaultTimeoutSeconds(config);
  }

  /**
   * Returns whether the latest checkpoint has waited too long to become stable. The limit is the
   * slot limit plus the request limit, 30 s by default, since a checkpoint may have to wait for a
   * peer's slow slot and then for a view change.
   */
  private static boolean isCheckpointOverdue(ClusterConfig config, ReplicaListener.Waits waits) {
    return waits.checkpointMillis() > slotLimitMillis(config) + requestLimitMillis(config);
  }

  private static String seconds(long millis) {
    return millis / 1_000 + " s";
  }
}
