package dev.tagma.internal.replica.ordering;

import static java.util.Objects.requireNonNull;

import dev.tagma.Bytes;
import dev.tagma.internal.abort.AbortMessage;
import dev.tagma.internal.abort.StopPoint;
import dev.tagma.internal.cluster.CheckpointId;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.execution.SlotReport;
import dev.tagma.internal.link.MemoryPermit;
import dev.tagma.internal.log.Log;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.protocol.Host;
import dev.tagma.internal.protocol.Protocol;
import dev.tagma.internal.protocol.StreamRules;
import dev.tagma.internal.replica.env.OrderingEnvironment;
import dev.tagma.internal.replica.env.ReplicaListener;
import dev.tagma.internal.replica.env.StageContext;
import dev.tagma.internal.replica.feed.ExecutionFeed;
import dev.tagma.internal.replica.history.DurabilityBarrier;
import dev.tagma.internal.replica.history.LogCompactor;
import dev.tagma.internal.replica.history.LogWriter;
import dev.tagma.internal.replica.history.ReplayedLog;
import dev.tagma.internal.replica.history.SlotIndex;
import dev.tagma.internal.replica.peer.PeerMessage;
import dev.tagma.internal.replica.peer.Peers;
import dev.tagma.internal.replica.pool.RequestPool;
import dev.tagma.internal.replica.time.BatchClock;
import dev.tagma.internal.replica.viewchange.ComplaintTally;
import dev.tagma.internal.replica.viewchange.PrimaryTracker;
import dev.tagma.internal.replica.viewchange.ViewChangeTimer;
import dev.tagma.internal.stage.Stage;
import dev.tagma.internal.text.RateLimitedLogger;
import dev.tagma.internal.usig.Usig;
import dev.tagma.internal.usig.UsigCertificate;
import java.util.List;
import java.util.Optional;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * The ordering stage, which feeds the protocol its events and dispatches slots to execution. The
 * components of its {@link Host} carry out the protocol's effects. All state here belongs to this
 * stage, which other threads reach through {@link #post}.
 */
public final class OrderingStage {
  /** The ordering stage's calls to the other stages. Each call only posts a task. */
  public interface Downstream extends ExecutionFeed.Downstream {
    /**
     * Has the trusted counter certify a message on the USIG stage, and passes the certificate to
     * {@link OrderingStage#onCertified}.
     */
    void certify(Usig usig, long counter, Digest message);

    /**
     * Tells execution that the view has changed, or has become active. One-round reads are answered
     * only in an active view.
     *
     * @param readableFrom the slot that execution must reach before it answers a one-round read,
     *     since the replica may already have replied for any slot up to there
     */
    void enterView(long view, boolean active, long readableFrom);

    /**
     * Asks execution whether an envelope has been executed, and gives the answer to
     * {@code executed} on the ordering stage. If the envelope's reply is still cached, execution
     * also sends it to the client again, and requests the slow path for its slot.
     */
    void checkExecuted(Envelope envelope, Consumer<Boolean> executed);
  }

  private final ReplicaListener listener;
  private final BatchClock batchClock;
  private final Stage stage;
  private final Peers peers = new Peers();
  private final SlotIndex slotIndex;
  private final DurabilityBarrier barrier;
  private final LogCompactor compactor;
  private final BatchExchange batches;
  private final CompactBatches compactBatches;
  private final ExecutionFeed feed;
  private final CatchUp catchUp;
  private final ComplaintTally complaints;
  private final UsigLatencyTracker usigLatency;
  private final PrimaryTracker primaryTracker;
  private final ViewChangeNotifier viewNotifier;
  private final BatchAppender appender;
  private final Proposer proposer;
  private final HostCounter counter;
  private final Host host;
  private final WaitTimers timers;
  private final Runnable advance = this::advance;

  private @Nullable Protocol<?> protocol;
  /**
   * The slot for which the slow path was last reported to the listener, so that repeated requests
   * count once.
   */
  private long lastSlowPathSlot;

  public OrderingStage(
      ReplicaId self,
      Keyring keyring,
      StageContext context,
      OrderingEnvironment environment,
      ReplayedLog replayed,
      Downstream downstream) {
    listener = context.listener();
    batchClock = environment.batchClock();
    stage = context.stages().newStage("order");
    // A stage that is marked as brief must not wait after it has posted to another stage. A view
    // change may wait for the trusted counter's daemon to check USIG certificates, but it posts
    // nothing before that wait.
    stage.markBrief();

    ClusterConfig cluster = keyring.cluster();
    LogWriter logWriter = new LogWriter(replayed.log(), context.stages().newStage("log"));
    slotIndex = replayed.slotIndex();
    barrier =
        new DurabilityBarrier(logWriter, replayed.log().end(), this::post, peers, cluster.size());
    compactor = new LogCompactor(cluster, replayed, barrier, logWriter);
    batches = new BatchExchange(slotIndex, barrier, logWriter, peers);
    compactBatches = new CompactBatches(cluster, peers, batches::onReceived);
    feed = new ExecutionFeed(replayed, barrier, logWriter, downstream);
    catchUp = new CatchUp(cluster.checkpointInterval(), slotIndex, barrier, peers, batches, feed);
    ViewInstaller viewInstaller =
        new ViewInstaller(slotIndex, barrier, batches, feed, compactor::stableSlot);
    complaints = new ComplaintTally(self, keyring, barrier, peers, replayed.complaints());
    usigLatency = new UsigLatencyTracker(context.clock(), cluster.usigMillis());
    primaryTracker = new PrimaryTracker(
        self,
        cluster,
        context.clock(),
        new ViewChangeTimer(environment.timeoutMillis(), usigLatency::latencyMillis),
        peers,
        complaints,
        downstream::checkExecuted);
    timers = new WaitTimers(feed, compactor, barrier, primaryTracker);

    viewNotifier = new ViewChangeNotifier(primaryTracker, feed, this::knownSlot, downstream);
    // A commit hint starts the slow path in a later task, because the protocol is running when a
    // batch is appended.
    appender = new BatchAppender(
        cluster.checkpointInterval(),
        slotIndex,
        barrier,
        feed,
        compactBatches,
        listener,
        slot -> post(() -> requestSlowPath(slot)));
    proposer = new Proposer(
        primaryTracker, slotIndex, feed, appender, compactBatches, batchClock, environment.seeds());
    counter = new HostCounter(environment.usig(), barrier, usigLatency, listener, downstream);
    HostReports reports =
        new HostReports(new RateLimitedLogger(HostReports.class, context.clock()), listener);
    host = new Host(
        self,
        keyring,
        new HostLog(barrier),
        new HostNetwork(barrier),
        slotIndex,
        new HostHistoryWriter(
            slotIndex,
            barrier,
            proposer,
            appender,
            viewInstaller,
            compactor,
            catchUp,
            this::onBatchAccepted),
        new HostBatches(batches, viewInstaller, batchClock, reports),
        new HostExecution(feed, viewNotifier),
        reports);
  }

  /**
   * Creates the protocol from its logged records. This must be called once, before any stage runs.
   */
  public Protocol<?> start(Protocol.Factory factory, List<Bytes> records) {
    Protocol<?> replayed = factory.replay(host, counter, records);
    protocol = replayed;
    // A checkpoint's certificate reaches the disk before the checkpoint's state does, and before
    // any earlier slot is dropped. So a log that lacks the certificate has lost records.
    if (compactor.stableSlot() < feed.stored()
        || (compactor.stable().isEmpty() && feed.needsState())) {
      throw Log.lost("the log is older than the stored state, which is at slot " + feed.stored());
    }
    replayed.onComplaints(complaints.firstOpenView());
    followView();
    if (feed.needsState()) {
      fetchState();
    }
    // This empty event makes the protocol advance for the first time.
    post(() -> {});
    return replayed;
  }

  /** Queues an event that comes from another stage of this replica. Thread-safe. */
  public void post(Runnable event) {
    post(stage, event);
  }

  /**
   * Queues an event on behalf of a peer or a client. Sources take turns. The protocol advances once
   * the queue is empty, or after a bounded number of further events, so that a queue that never
   * empties cannot hold it up. Thread-safe.
   */
  public void post(Object source, Runnable event) {
    stage.post(source, () -> {
      event.run();
      stage.whenDrained(advance);
    });
  }

  /** Returns the handler of the peers' messages outside the protocol. */
  public PeerMessageHandler peerMessages() {
    return new PeerMessageHandler(
        host.cluster(),
        this,
        batches,
        compactBatches,
        catchUp,
        primaryTracker,
        complaints,
        batchClock);
  }

  public Peers peers() {
    return peers;
  }

  public Protocol<?> protocol() {
    return requireNonNull(protocol);
  }

  /** Returns the trusted counter, if the protocol has opened it. */
  public Optional<Usig> usig() {
    return counter.usig();
  }

  /**
   * Returns the last slot of the history, or the slot of the highest stable checkpoint if that is
   * later.
   */
  public long knownSlot() {
    return Math.max(slotIndex.end(), compactor.stableSlot());
  }

  /** Returns the latest time that this replica would accept for a batch now. Thread-safe. */
  public long latestBatchTime() {
    return batchClock.latest();
  }

  public void warn(String warning) {
    host.reports().warn(warning);
  }

  /** Returns whether this replica is active in its view, and is not in a state transfer. */
  public boolean isWorking() {
    return protocol().isActive() && !feed.isFetching();
  }

  public void onRenewalVote(ReplicaId from, Envelope envelope) {
    primaryTracker.onRenewalVote(from, envelope);
  }

  /**
   * Passes a tick to the protocol and to the other components, and reports the replica's status to
   * the listener.
   *
   * @param delayMicros how long the tick waited in this stage's queue, up to about one tick
   * @param stuckOperation the operation at which execution is stuck, if there is one
   */
  public void onTick(long delayMicros, Optional<StopPoint> stuckOperation) {
    timers.tick();
    barrier.onTick();
    catchUp.tick();
    if (catchUp.needsStateTransfer() && !feed.isFetching()) {
      fetchState();
    } else if (catchUp.isOutOfReach() && feed.isSuspended()) {
      // The peers are so far ahead that the logged slots are useless. Keeping them would also keep
      // every later checkpoint certificate, and the log would grow throughout the state transfer.
      feed.skipTo(compactor.stable().orElseThrow());
      compactLog();
    }
    protocol().onTick();
    batches.tick();
    compactBatches.tick();
    followView();
    primaryTracker.tick(
        feed,
        slotIndex.end(),
        compactor.stableSlot(),
        new PrimaryTracker.OwnWork(
            barrier.isSyncing(),
            catchUp.isBehind() || timers.isDiskStalled() || !appender.hasRoom(),
            proposer.mayPropose(),
            delayMicros));
    batchClock
        .takeReport()
        .ifPresent(time -> peers.broadcast(new PeerMessage.RunningTime(time).encode()));
    listener.onClock(batchClock.read());
    listener.onTick(new ReplicaListener.Status(
        protocol().view(),
        protocol().isActive(),
        knownSlot(),
        feed.executed(),
        feed.stored(),
        feed.isFetching(),
        peers.connected(),
        timers.waits(stuckOperation)));
  }

  /**
   * Handles a client's envelope whose signature has been checked.
   *
   * @param sentToAll whether the client has sent the envelope to every replica. A backup then only
   *     keeps a copy, to complete the primary's compact batch
   * @param permit is released by the primary once the envelope has left its queue, and by a backup
   *     at once
   */
  public void onRequest(Envelope envelope, boolean sentToAll, MemoryPermit permit) {
    if (sentToAll && !primaryTracker.isPrimary()) {
      compactBatches.onClientCopy(envelope);
      permit.release();
    } else {
      primaryTracker.onRequest(envelope, sentToAll, permit);
    }
  }

  /** Returns the pool of waiting envelopes, if this replica is the primary of its view. */
  public Optional<RequestPool> poolIfPrimary() {
    return primaryTracker.isPrimary() ? Optional.of(primaryTracker.pool()) : Optional.empty();
  }

  /** Returns {@link RequestPool#envelopesAhead}. */
  public int envelopesAhead() {
    return primaryTracker.pool().envelopesAhead(feed.isExecuting());
  }

  /**
   * Starts the slow path for a slot on a client's behalf, and reports that to the listener. A slot
   * beyond the end of the history is ignored, since the client will ask again.
   */
  public void requestSlowPath(long slot) {
    if (startSlowPath(slot) && slot != lastSlowPathSlot) {
      lastSlowPathSlot = slot;
      listener.onSlowPath();
    }
  }

  /**
   * Asks the protocol to commit a slot, or to get a commit certificate for it. Returns false, with
   * no effect, if the slot needs neither or is beyond the end of the history.
   */
  private boolean startSlowPath(long slot) {
    boolean open = slot <= slotIndex.end() && slot > feed.watermarks().localCommitOrFinal();
    if (open) {
      primaryTracker.onSlowPathRequested(slot);
      protocol().onSlowPathRequested(slot);
    }
    return open;
  }

  /** Complains of the primary of a view, provided that this replica is still in that view. */
  public void complainIfInView(long view, String reason) {
    if (view == protocol().view()) {
      complaints.complain(view, reason);
    }
  }

  /**
   * Calls {@link StreamRules#prepareStartValues}, and passes the counter values to {@code answer}
   * once the protocol's record of them is on disk.
   */
  public void prepareStartValues(long lastSlot, Consumer<List<Long>> answer) {
    List<Long> counters = protocol().streamRules().prepareStartValues(lastSlot);
    barrier.afterDurable(() -> answer.accept(counters));
  }

  /** Runs an action on this stage, once everything logged so far is on disk. */
  public void afterDurable(Runnable action) {
    barrier.afterDurable(action);
  }

  public void onCertified(UsigCertificate ui) {
    counter.onCertified(ui);
  }

  public void onCheckpoint(CheckpointId checkpoint) {
    timers.onOwnCheckpoint(checkpoint.slot());
    protocol().onCheckpoint(checkpoint);
    // A speculative slot must commit, or get a commit certificate, before its checkpoint can be
    // signed.
    startSlowPath(checkpoint.slot());
  }

  public void onExecuted(long slot, Digest history, List<Envelope> envelopes, SlotReport report) {
    if (feed.onExecuted(slot, history) && primaryTracker.onExecuted(slot, envelopes, report)) {
      requestSlowPath(slot);
    }
  }

  public void sendOnceDurable(ReplicaId to, PeerMessage message) {
    barrier.send(to, message.encode());
  }

  /** Logs one of the records of an abort, and runs {@code then} once the record is on disk. */
  public void logAbort(AbortMessage record, Runnable then) {
    compactor.logAbort(record);
    barrier.afterDurable(then);
    if (record instanceof AbortMessage.AbortCertificate) {
      listener.onAborted();
    }
  }

  public void repeatFrom(long slot) {
    feed.repeatFrom(slot);
  }

  public void fetchStateUnlessFetching() {
    if (!feed.isFetching()) {
      fetchState();
    }
  }

  public void onStored(long slot) {
    if (feed.onStored(slot)) {
      compactLog();
    }
  }

  /**
   * Records that execution has stopped for a state transfer. It no longer reads batches, so old
   * slots can be dropped from the log.
   */
  public void onSuspended() {
    feed.onSuspended();
    compactLog();
  }

  public void onFetched(CheckpointId checkpoint) {
    if (feed.isFetchOutdated()) {
      fetchState();
    } else if (feed.onFetched(checkpoint)) {
      primaryTracker.onExecuted(checkpoint.slot(), List.of(), SlotReport.NONE);
      compactLog();
    }
  }

  /**
   * Switches a stalled state transfer to the highest stable checkpoint, since peers may no longer
   * serve the older one.
   */
  public void onFetchStalled() {
    if (feed.isFetching()) {
      fetchState();
    }
  }

  /** Starts a state transfer that replaces the state with that of the highest stable checkpoint. */
  public void fetchState() {
    feed.fetch(compactor.stable().orElseThrow());
  }

  /**
   * Drops the parts of the log that are unnecessary because the stored state, or the state that is
   * being fetched, covers them.
   */
  private void compactLog() {
    compactor.compact(Math.min(feed.stored(), feed.executed()), () -> {
      complaints.log();
      protocol().logAgain();
    });
  }

  /**
   * Runs after each series of events. It lets the protocol act on all of them, dispatches slots to
   * execution, and passes the new records to the log stage in one write. The order matters.
   */
  private void advance() {
    // A complaint of this replica's own may have ended the view, and the protocol must leave that
    // view before it proposes or votes.
    protocol().onComplaints(complaints.firstOpenView());
    // Add the slots that have been fetched, so that the protocol acts on the whole history.
    catchUp.advance(appender::hasRoom);
    // The events may have changed the view. A new primary needs the waiting envelopes in its pool
    // before it can propose them.
    followView();

    protocol().advance();

    // The protocol may have entered a view or become active. Execution must learn that, and lose
    // the old view's watermarks, before it is given further slots.
    followView();
    // The protocol may have made a checkpoint stable, or extended the history to a stable
    // checkpoint. The slots up to there are then final, and can be dispatched now.
    catchUp.advance(appender::hasRoom);
    feed.dispatch();
    // Flush last, so that one write and one sync cover all the records that were logged above.
    barrier.flush();
  }

  private void followView() {
    viewNotifier.follow(protocol().view(), protocol().isActive());
  }

  /** Runs when this replica, as a backup, has appended one of the primary's batches. */
  private void onBatchAccepted(Batch batch) {
    batches.forget(batch.digest());
    // The batch's age leaves out the time for which the primary may have waited for its trusted
    // counter.
    primaryTracker.onBatch(batchClock.now() - batch.time() - usigLatency.latencyMillis());
  }
}
