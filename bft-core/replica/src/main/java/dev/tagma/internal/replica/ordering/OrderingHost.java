package dev.tagma.internal.replica.ordering;

import static java.util.Objects.requireNonNull;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.CheckpointId;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.log.Log;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.protocol.History;
import dev.tagma.internal.protocol.HistorySegment;
import dev.tagma.internal.protocol.Host;
import dev.tagma.internal.protocol.Protocol;
import dev.tagma.internal.replica.env.Environment;
import dev.tagma.internal.replica.feed.CommitWatermarks;
import dev.tagma.internal.replica.history.LogRecords;
import dev.tagma.internal.replica.peer.PeerMessage;
import dev.tagma.internal.replica.pool.ClientQueue;
import dev.tagma.internal.replica.pool.RequestPool;
import dev.tagma.internal.text.RateLimitedLogger;
import dev.tagma.internal.usig.Usig;
import java.util.Base64;
import java.util.List;
import java.util.Optional;
import java.util.OptionalLong;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;

/**
 * The replica's implementation of {@link Host}. It carries out a protocol's effects, on the
 * ordering stage.
 */
final class OrderingHost implements Host {
  /**
   * The primary proposes nothing while the unexecuted batches of its history total more than this.
   */
  private static final long MAX_UNEXECUTED_BYTES = 16 << 20;

  /**
   * The primary proposes nothing while this many slots are executable and not yet executed. Two
   * keep execution busy: one slot runs, and the next is ready.
   */
  private static final int MAX_READY_SLOTS = 2;

  /**
   * While a stable checkpoint waits to be stored, the history may grow to at most this many windows
   * beyond the state on disk.
   */
  static final int UNSTORED_WINDOWS = 6;

  /** What the host needs from the ordering stage that owns it. */
  interface Callbacks {
    Protocol<?> protocol();

    /** Passes any change in the protocol's view on to the rest of the replica. */
    void followView();

    /**
     * Requests the slow path for a slot in a later task, because the host must not call back into
     * the protocol.
     */
    void requestSlowPathLater(long slot);
  }

  private final ReplicaId self;
  private final Keyring keyring;
  private final Environment environment;
  private final OrderingParts parts;
  private final Callbacks callbacks;
  private final OrderingStage.Downstream downstream;
  private final RateLimitedLogger warnings;
  private final long unstoredSlots;

  private @Nullable Usig usig;

  OrderingHost(
      ReplicaId self,
      Keyring keyring,
      Environment environment,
      OrderingParts parts,
      Callbacks callbacks,
      OrderingStage.Downstream downstream) {
    this.self = self;
    this.keyring = keyring;
    this.environment = environment;
    this.parts = parts;
    this.callbacks = callbacks;
    this.downstream = downstream;
    warnings = new RateLimitedLogger(OrderingHost.class, environment.clock());
    unstoredSlots =
        (long) UNSTORED_WINDOWS * keyring.cluster().checkpointInterval().window();
  }

  Optional<Usig> usig() {
    return Optional.ofNullable(usig);
  }

  /**
   * Returns whether this replica has waiting requests that it would propose now, if the protocol
   * asked it to.
   */
  boolean mayPropose() {
    return parts.primaryTracker.pool().hasEligibleClient(parts.feed.isExecuting())
        && hasRoom()
        && !parts.primaryTracker.areBackupsLagging(parts.feed.executed())
        && parts.feed.watermarks().lastExecutable() - parts.feed.executed() < MAX_READY_SLOTS
        && parts.slotIndex.bytesAfter(parts.feed.executed()) <= MAX_UNEXECUTED_BYTES;
  }

  /**
   * Adds the fetched slots that lead to a stable checkpoint to the history, as far as the log has
   * room.
   */
  void catchUp() {
    parts.catchUp.advance(this::hasRoom);
  }

  @Override
  public ReplicaId self() {
    return self;
  }

  @Override
  public Keyring keyring() {
    return keyring;
  }

  @Override
  public long maxBatchTime() {
    return environment.batchClock().latest();
  }

  @Override
  public History history() {
    return parts.slotIndex;
  }

  @Override
  public long executed() {
    return parts.feed.executed();
  }

  @Override
  public void log(Encodable record) {
    parts.barrier.log(LogRecords.ofProtocol(record));
  }

  @Override
  public void logLazily(Encodable record) {
    parts.barrier.logLazily(LogRecords.ofProtocol(record));
  }

  @Override
  public void send(ReplicaId to, Encodable message) {
    parts.barrier.send(to, PeerMessage.ofProtocol(message));
  }

  @Override
  public void broadcast(Encodable message) {
    parts.barrier.broadcast(PeerMessage.ofProtocol(message));
  }

  @Override
  public UiVerifier openUsig(long certified, long requested) {
    Usig opened = environment.usig().apply(certified);
    CounterCheck.require(opened, certified, requested, cluster(), self);
    usig = opened;
    return opened::verifyUi;
  }

  @Override
  public void certify(long counter, Digest message) {
    Usig opened = requireNonNull(usig);
    parts.barrier.afterDurable(() -> {
      parts.usigLatency.onCall();
      downstream.certify(opened, counter, message);
    });
  }

  @Override
  public boolean isUsigReady() {
    return parts.usigLatency.isReady();
  }

  @Override
  public boolean propose() {
    RequestPool pool = parts.primaryTracker.pool();
    if (!mayPropose()) {
      return false;
    }

    List<ClientQueue.QueuedEnvelope> requests =
        pool.takeBatch(parts.slotIndex.end() + 1, parts.feed.isExecuting());
    Batch batch = new Batch(
        environment.batchClock().now(),
        environment.seeds().get(),
        requests.stream().map(request -> request.envelope).toList());
    add(batch);
    // Sending a batch is not a vote, so it need not wait for the disk. The backups check its
    // signatures while this replica syncs it.
    parts.compactBatches.broadcast(batch, requests);
    return true;
  }

  @Override
  public boolean isHistoryDurable() {
    return !parts.slotIndex.knowsHashAt(parts.slotIndex.end() - 1)
        || parts.barrier.isDurable(parts.slotIndex.entry(parts.slotIndex.end()).address());
  }

  @Override
  public @Nullable Batch receivedBatch(Digest digest) {
    return parts.batches.receivedBatch(digest);
  }

  @Override
  public void fetchBatches(List<Digest> digests) {
    parts.batches.want(digests);
  }

  @Override
  public boolean append(Batch batch) {
    if (!hasRoom()) {
      return false;
    }
    add(batch);
    parts.batches.forget(batch.digest());
    // The batch's age leaves out the time for which the primary may have waited for its trusted
    // counter.
    parts.primaryTracker.onBatch(
        environment.batchClock().now() - batch.time() - parts.usigLatency.latencyMillis());
    return true;
  }

  @Override
  public OptionalLong logBatches(HistorySegment segment) {
    return parts.viewInstaller.logBatches(segment, parts.compactor.stableSlot());
  }

  @Override
  public boolean installBase(HistorySegment base, Encodable record) {
    // Catch up first. The slots up to a stable checkpoint on the history must count as final before
    // the base cuts anything.
    catchUp();
    return parts.viewInstaller.installBase(
        callbacks.protocol().view(), base, record, parts.compactor.stableSlot());
  }

  @Override
  public void speculate(long certified) {
    // Follow the view first. These watermarks belong to the new view, and must not be reset
    // together with the old view's.
    callbacks.followView();
    parts.feed.setWatermarksOnceDurable(new CommitWatermarks(0, certified, parts.slotIndex.end()));
  }

  @Override
  public void executeTentatively(long prepared, long committed) {
    callbacks.followView();
    parts.feed.setWatermarksOnceDurable(new CommitWatermarks(committed, 0, prepared));
  }

  @Override
  public void commit(long slot) {
    parts.feed.commit(slot);
  }

  @Override
  public void stabilize(CheckpointId checkpoint) {
    parts.compactor.stabilize(checkpoint);
    parts.catchUp.add(checkpoint);
  }

  @Override
  public void stopForIncompleteLog(String evidence) {
    throw Log.lost(evidence);
  }

  @Override
  public void raiseAlarm(String alarm, List<Encodable> evidence) {
    LoggerFactory.getLogger(OrderingHost.class)
        .error(
            "ALARM: {}. The evidence, in Base64: {}",
            alarm,
            evidence.stream()
                .map(message -> Base64.getEncoder().encodeToString(message.encode()))
                .toList());
    environment
        .listener()
        .onAlarm(
            alarm, evidence.stream().map(message -> Bytes.of(message.encode())).toList());
  }

  @Override
  public void reportOtherRoots(long slot, List<ReplicaId> peers) {
    peers.forEach(peer -> warn(peer + " has another state at slot " + slot
        + " than this replica; is the service deterministic?"));
    environment.listener().onOtherRoots(slot, peers);
  }

  @Override
  public void reportStreamBytes(int bytes) {
    environment.listener().onStreamBytes(bytes);
  }

  @Override
  public void warn(String warning) {
    warnings.warn(warning);
  }

  private void add(Batch batch) {
    parts.slotIndex.append(batch, parts.barrier);
    environment.listener().onBatch(batch);
    batch.envelopes().forEach(parts.compactBatches::forget);
    if (batch.hasCommitHint()) {
      callbacks.requestSlowPathLater(parts.slotIndex.end());
    }
  }

  /**
   * Returns whether another batch may be logged, which is not so while the log is too far ahead of
   * the disk or of the stored state.
   */
  boolean hasRoom() {
    // The limit on unstored slots applies only while a stable checkpoint waits to be stored.
    // Otherwise the stored state cannot advance without more slots, and the wait would never end.
    return !parts.barrier.isBacklogged()
        && (parts.slotIndex.end() < parts.feed.stored() + unstoredSlots || !parts.feed.willStore());
  }
}
