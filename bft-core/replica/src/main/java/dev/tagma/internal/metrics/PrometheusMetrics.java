package dev.tagma.internal.metrics;

import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.message.ClockReadings;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.time.Clock;
import io.micrometer.core.instrument.Counter;
import io.micrometer.core.instrument.DistributionSummary;
import io.micrometer.core.instrument.Gauge;
import io.micrometer.core.instrument.Timer;
import io.micrometer.core.instrument.binder.jvm.JvmMemoryMetrics;
import io.micrometer.core.instrument.binder.system.UptimeMetrics;
import io.micrometer.prometheusmetrics.PrometheusConfig;
import io.micrometer.prometheusmetrics.PrometheusMeterRegistry;
import java.time.Duration;
import java.util.HexFormat;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.function.IntSupplier;
import java.util.function.Supplier;
import java.util.function.ToDoubleFunction;
import java.util.stream.LongStream;
import java.util.stream.Stream;

/**
 * The metrics of a replica that has a metrics endpoint. They are kept in a Micrometer registry of
 * their own, so that several replicas can share a JVM, and they also feed the health checks.
 */
public final class PrometheusMetrics extends BasicMetrics {
  /** The bucket boundaries of the latency histograms, from 100 microseconds to 5 s. */
  private static final Duration[] LATENCY_BUCKETS = LongStream.of(
          100, 250, 500, 1_000, 2_500, 5_000, 10_000, 25_000, 100_000, 250_000, 1_000_000,
          5_000_000)
      .mapToObj(micros -> Duration.ofNanos(micros * 1_000))
      .toArray(Duration[]::new);

  private final PrometheusMeterRegistry registry =
      new PrometheusMeterRegistry(PrometheusConfig.DEFAULT);
  /**
   * The queue length of each stage, by name. A gauge is registered once for each name and reads
   * this map, since every epoch creates new stages.
   */
  private final Map<String, IntSupplier> stages = new ConcurrentHashMap<>();

  private final HealthChecker health;
  private final DistributionSummary batchOperations;
  private final DistributionSummary batchBytes;
  private final Counter slowPathSlots;
  private final Counter viewChanges;
  private final Counter stateDamages;
  private final Counter rootMismatches;
  private final Counter aborts;
  private final Counter fetchedBytes;
  private final Counter keptParallelRuns;
  private final Counter repeatedParallelRuns;
  private final Counter vouchedEnvelopes;
  private final Counter refusedEnvelopes;
  private final Counter vouchingPauses;
  private final Counter completeCollections;
  private final Counter incompleteCollections;
  private final Timer syncTimer;
  private final Timer createUiTimer;
  private volatile long scrubbedMillis;
  private volatile long recoveredMillis;
  private volatile boolean recovering;
  private volatile int abandonedCalls;
  private volatile int streamBytes;
  private volatile Supplier<ToClient.UsigState> usigState = () -> ToClient.UsigState.NONE;

  public PrometheusMetrics(
      ReplicaId self,
      ClusterConfig cluster,
      AlarmFile alarms,
      List<DiskSpaceSampler> disks,
      Clock clock) {
    super(alarms);
    health = new HealthChecker(clock, alarms::first, disks);
    registry
        .config()
        .commonTags(
            "cluster",
            HexFormat.of().formatHex(cluster.id().toByteArray(), 0, 4),
            "replica",
            Integer.toString(self.index()));
    batchOperations = DistributionSummary.builder("tagma.batch.operations")
        .description("Operations in each batch that was given a slot")
        .serviceLevelObjectives(1, 4, 16, 64, 256, 1_024, 4_096, 16_384, 65_536)
        .register(registry);
    batchBytes = DistributionSummary.builder("tagma.batch.bytes")
        .description("The size of each batch that was given a slot")
        .serviceLevelObjectives(1 << 10, 1 << 13, 1 << 16, 1 << 19, 1 << 22)
        .register(registry);
    slowPathSlots = Counter.builder("tagma.slow.path.slots")
        .description("Slots for which a client needed the slow path")
        .register(registry);
    viewChanges = Counter.builder("tagma.view.changes")
        .description("Times that the replica has left its view")
        .register(registry);
    stateDamages = Counter.builder("tagma.state.damaged")
        .description("Times that the stored state was found damaged")
        .register(registry);
    rootMismatches = Counter.builder("tagma.state.differed")
        .description("Times that the replica's root was not a stable checkpoint's")
        .register(registry);
    aborts = Counter.builder("tagma.aborted.calls")
        .description("Calls of the service that the replicas agreed to abort")
        .register(registry);
    fetchedBytes = Counter.builder("tagma.state.fetched.bytes")
        .description("What peers have sent for state transfers that are complete")
        .register(registry);
    keptParallelRuns = parallelRuns("kept");
    repeatedParallelRuns = parallelRuns("repeated");
    vouchedEnvelopes = vouchingEnvelopes("vouched");
    refusedEnvelopes = vouchingEnvelopes("refused");
    completeCollections = collectedReplies("complete");
    incompleteCollections = collectedReplies("incomplete");
    vouchingPauses = Counter.builder("tagma.vouching.pauses")
        .description("Times that the primary stopped vouching because it did not pay")
        .register(registry);
    syncTimer = timer("tagma.log.sync", "Syncs of the log");
    createUiTimer =
        timer("tagma.usig.create", "Calls of the trusted counter for a USIG certificate");
    addGauges();
    Gauge.builder("tagma.time.ahead.seconds", () -> health.readings().aheadMillis() / 1e3)
        .description("How far the agreed time is ahead of the replica's clock")
        .register(registry);
    Stream.of(HealthProblem.Kind.values()).forEach(this::addGauge);
    disks.forEach(this::addGauges);
    new JvmMemoryMetrics().bindTo(registry);
    new UptimeMetrics().bindTo(registry);
    Stream.concat(
            cluster.replicas().stream()
                .filter(peer -> !peer.equals(self))
                .map(Optional::<Principal>of),
            Stream.of(Optional.<Principal>empty()))
        .forEach(this::rejections);
  }

  HealthChecker health() {
    return health;
  }

  /** Returns all metrics in Prometheus's text format. */
  public String scrape() {
    return registry.scrape();
  }

  @Override
  public void onMemberStarted(ClusterConfig cluster, Supplier<ToClient.UsigState> state) {
    usigState = state;
    health.onMemberStarted(cluster, () -> state.get().unreachable());
  }

  @Override
  public void onMemberStopped() {
    health.onMemberStopped();
    streamBytes = 0;
    stages.replaceAll((name, queued) -> () -> 0);
    usigState = () -> ToClient.UsigState.NONE;
  }

  @Override
  public void onStage(String name, IntSupplier queued) {
    if (stages.put(name, queued) != null) {
      return;
    }
    Gauge.builder("tagma.stage.queued", () -> stages.getOrDefault(name, () -> 0).getAsInt())
        .description("Tasks that wait for a stage")
        .tag("stage", name)
        .register(registry);
  }

  @Override
  public void onTick(Status status) {
    if (health.status().filter(last -> last.view() < status.view()).isPresent()) {
      viewChanges.increment();
    }
    health.onTick(status);
  }

  @Override
  public void onClock(ClockReadings readings) {
    health.onClock(readings);
  }

  @Override
  public void onBatch(Batch batch) {
    batchOperations.record(batch.envelopes().stream().mapToInt(Envelope::count).sum());
    batchBytes.record(batch.size());
  }

  @Override
  public void onVouchList(int vouched, int refused) {
    vouchedEnvelopes.increment(vouched);
    refusedEnvelopes.increment(refused);
  }

  @Override
  public void onVouchingPaused() {
    vouchingPauses.increment();
  }

  @Override
  public void onCollectedReply(boolean complete) {
    (complete ? completeCollections : incompleteCollections).increment();
  }

  @Override
  public void onAborted() {
    aborts.increment();
  }

  @Override
  public void onAbandonedCalls(int running) {
    abandonedCalls = running;
  }

  @Override
  public void onOtherRoots(long slot, List<ReplicaId> peers) {
    health.onOtherRoots(slot, peers);
  }

  @Override
  public void onRootChecked(long slot, boolean matched) {
    health.onRootChecked(slot, matched);
    if (!matched) {
      rootMismatches.increment();
    }
  }

  @Override
  public void onStreamBytes(int size) {
    streamBytes = size;
  }

  @Override
  public void onSlowPath() {
    slowPathSlots.increment();
  }

  @Override
  public void onParallelRun(boolean kept) {
    (kept ? keptParallelRuns : repeatedParallelRuns).increment();
  }

  @Override
  public void onDamage() {
    stateDamages.increment();
  }

  @Override
  public void onFetched(long bytesFromPeers) {
    fetchedBytes.increment((double) bytesFromPeers);
  }

  @Override
  public void onScrubbed(long wallMillis) {
    scrubbedMillis = wallMillis;
  }

  @Override
  public void onRecovery(boolean running, long endedMillis) {
    recovering = running;
    recoveredMillis = endedMillis;
  }

  @Override
  public void onSync(long nanos) {
    syncTimer.record(nanos, TimeUnit.NANOSECONDS);
  }

  @Override
  public void onCreateUi(long nanos) {
    createUiTimer.record(nanos, TimeUnit.NANOSECONDS);
  }

  @Override
  public void onRejected(Optional<Principal> peer) {
    rejections(peer).increment();
  }

  /**
   * Returns the count of a peer's rejected messages and handshakes, and registers it on first use.
   * Prometheus sees no increase in a series that first appears with the value 1, so the constructor
   * registers the series of all other replicas, and of unknown peers, at 0.
   */
  private Counter rejections(Optional<Principal> peer) {
    return Counter.builder("tagma.rejected")
        .description(
            "Messages and handshakes that broke a rule, each of which closed its connection")
        .tag("peer", peer.map(Principal::toString).orElse("unknown"))
        .register(registry);
  }

  private Counter parallelRuns(String outcome) {
    return Counter.builder("tagma.parallel.commands")
        .description("Commands that were run in parallel, by whether that run counted")
        .tag("outcome", outcome)
        .register(registry);
  }

  private Counter vouchingEnvelopes(String outcome) {
    return Counter.builder("tagma.vouching.envelopes")
        .description(
            "Envelopes that the primary asked the backups to vouch for, by whether enough did")
        .tag("outcome", outcome)
        .register(registry);
  }

  private Counter collectedReplies(String outcome) {
    return Counter.builder("tagma.collected.replies")
        .description(
            "Replies that the primary collected, by whether enough backups answered in time")
        .tag("outcome", outcome)
        .register(registry);
  }

  private void addGauges() {
    gauge(
        "tagma.healthy",
        "1 if /health finds nothing wrong",
        () -> flag(health.problems().isEmpty()));
    gauge(
        "tagma.usig.protects",
        "1 if the trusted counter is out of the replica's reach, or safety does not rest on it",
        () -> health
            .cluster()
            .map(cluster ->
                flag(!cluster.protocol().needsUsig() || usigState.get().protects()))
            .orElse(Double.NaN));
    gauge(
        "tagma.scrub.last.pass.seconds",
        "When the whole stored state was last found sound, since 1970, or 0",
        () -> scrubbedMillis / 1000.0);
    gauge(
        "tagma.recovering",
        "1 from the restart of a recovery to its report",
        () -> flag(recovering));
    gauge(
        "tagma.recovery.last.end.seconds",
        "When the last recovery ended, since 1970, or 0",
        () -> recoveredMillis / 1000.0);
    gauge(
        "tagma.abandoned.calls",
        "Calls that passed their time limit and still hold a thread",
        () -> abandonedCalls);
    gauge("tagma.stream.bytes", "The size of the replica's own MinBFT stream", () -> streamBytes);
    configGauge("tagma.epoch", "The epoch", ClusterConfig::epoch);
    configGauge("tagma.replicas", "The replicas in the epoch", ClusterConfig::size);
    configGauge("tagma.quorum", "How many of them the cluster needs", ClusterConfig::quorum);
    configGauge(
        "tagma.speculates",
        "1 if the protocol has a fast path",
        cluster -> flag(cluster.protocol().speculates()));
    statusGauge("tagma.view", "The view", Status::view);
    statusGauge("tagma.executed.slot", "The last slot that was executed", Status::executed);
    statusGauge(
        "tagma.checkpoint.slot", "The slot of the stable checkpoint on disk", Status::stored);
    statusGauge(
        "tagma.lag.slots",
        "Slots that are known of and not yet executed",
        status -> status.known() - status.executed());
    statusGauge("tagma.fetching", "1 during a state transfer", status -> flag(status.fetching()));
    statusGauge("tagma.peers", "The other replicas that are connected", Status::peers);
    waitGauge(
        "tagma.request.wait.seconds",
        "The age of the oldest request that has not run",
        Waits::requestMillis);
    waitGauge(
        "tagma.slot.wait.seconds", "How long execution has been at one slot", Waits::slotMillis);
    waitGauge(
        "tagma.checkpoint.wait.seconds",
        "How long the latest checkpoint has waited to become stable",
        Waits::checkpointMillis);
  }

  private void addGauge(HealthProblem.Kind kind) {
    Gauge.builder(
            "tagma.problem",
            () -> flag(health.problems().stream().anyMatch(problem -> problem.kind() == kind)))
        .description("1 if /health finds a problem of this kind")
        .tag("kind", kind.name().toLowerCase(Locale.ROOT))
        .register(registry);
  }

  private void addGauges(DiskSpaceSampler disk) {
    diskGauge("tagma.disk.free.bytes", "What is free on the folder's disk", disk, DiskSpace::free);
    diskGauge("tagma.disk.needed.bytes", "What should stay free there", disk, DiskSpace::needed);
  }

  private void diskGauge(
      String name, String description, DiskSpaceSampler disk, ToDoubleFunction<DiskSpace> value) {
    Gauge.builder(name, () -> disk.space().map(value::applyAsDouble).orElse(Double.NaN))
        .description(description)
        .tag("folder", disk.name())
        .register(registry);
  }

  private void waitGauge(String name, String description, ToDoubleFunction<Waits> millis) {
    statusGauge(name, description, status -> millis.applyAsDouble(status.waits()) / 1000);
  }

  private void configGauge(String name, String description, ToDoubleFunction<ClusterConfig> value) {
    gauge(name, description, () -> health.cluster().map(value::applyAsDouble).orElse(Double.NaN));
  }

  private void statusGauge(String name, String description, ToDoubleFunction<Status> value) {
    gauge(name, description, () -> health.status().map(value::applyAsDouble).orElse(Double.NaN));
  }

  private void gauge(String name, String description, Supplier<Number> value) {
    Gauge.builder(name, value).description(description).register(registry);
  }

  private Timer timer(String name, String description) {
    return Timer.builder(name)
        .description(description)
        .serviceLevelObjectives(LATENCY_BUCKETS)
        .register(registry);
  }

  private static double flag(boolean set) {
    return set ? 1 : 0;
  }
}
