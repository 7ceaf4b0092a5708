package dev.tagma.internal.replica.viewchange;

import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.execution.SlotReport;
import dev.tagma.internal.link.MemoryPermit;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.protocol.Host;
import dev.tagma.internal.replica.feed.CommitWatermarks;
import dev.tagma.internal.replica.feed.ExecutionFeed;
import dev.tagma.internal.replica.peer.PeerMessage;
import dev.tagma.internal.replica.peer.Peers;
import dev.tagma.internal.replica.pool.RequestPool;
import dev.tagma.internal.time.Clock;
import java.util.List;
import java.util.OptionalLong;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import org.slf4j.LoggerFactory;

/**
 * Tracks which replica is the primary, and does what depends on that. On the primary, requests go
 * into the {@link RequestPool}. On a backup, they go to {@link ForwardedRequests}. It also feeds
 * the detectors that complain of a faulty primary. It runs on the ordering stage.
 */
public final class PrimaryTracker implements ForwardedRequests.Listener {
  private final ReplicaId self;
  private final ClusterConfig cluster;
  private final Peers peers;
  private final ComplaintTally complaints;
  /** Asks the execution stage whether an envelope has been executed. */
  private final BiConsumer<Envelope, Consumer<Boolean>> executedCheck;

  private final ViewChangeTimer timer;
  private final PrimaryFailureDetector failureDetector;
  private final Clock clock;
  private final RequestPool pool;
  private final StaleBatchDetector staleBatches = new StaleBatchDetector();
  private final ExecutionLagTracker executionLag = new ExecutionLagTracker();
  private final ForwardedRequests forwardedRequests;
  private long view = -1;
  private boolean active;

  /** The highest slot of this view for which the slow path has been requested. */
  private long slowPathSlot;

  /** Creates a tracker that knows no view until {@link #followView} is first called. */
  public PrimaryTracker(
      ReplicaId self,
      ClusterConfig cluster,
      Clock clock,
      ViewChangeTimer timer,
      Peers peers,
      ComplaintTally complaints,
      BiConsumer<Envelope, Consumer<Boolean>> executedCheck) {
    this.self = self;
    this.cluster = cluster;
    this.peers = peers;
    this.complaints = complaints;
    this.executedCheck = executedCheck;
    this.timer = timer;
    failureDetector = new PrimaryFailureDetector(timer, this::complain);
    this.clock = clock;
    pool = new RequestPool(cluster, clock);
    forwardedRequests = new ForwardedRequests(cluster, timer, this);
  }

  public RequestPool pool() {
    return pool;
  }

  /**
   * Records the protocol's current view and whether it is active, and returns whether either has
   * changed. A change restarts all waits. A new view also moves the waiting envelopes to the pool
   * or to the forwarded requests, according to this replica's new role.
   */
  public boolean followView(long newView, boolean isActive) {
    if (newView == view && isActive == active) {
      return false;
    }
    if (newView != view) {
      if (view >= 0) {
        timer.onViewEntered();
      }
      view = newView;
      forwardedRequests.restart(false);
      pool.drain().forEach(envelope -> {
        if (isPrimary()) {
          pool.addForwarded(self, envelope);
        } else {
          forwardUntilExecuted(envelope);
        }
      });
      if (isPrimary()) {
        forwardedRequests.drain().forEach(envelope -> pool.addForwarded(self, envelope));
      }
    }
    active = isActive;
    slowPathSlot = 0;
    forwardedRequests.restart(active);
    failureDetector.restart();
    staleBatches.onViewEntered();
    if (view > 0) {
      LoggerFactory.getLogger(PrimaryTracker.class)
          .info(
              "{} view {}, which {} leads", active ? "active in" : "changing to", view, primary());
    }
    return true;
  }

  public void onRequest(Envelope envelope, boolean sentToAll, MemoryPermit permit) {
    if (isPrimary()) {
      pool.add(envelope, sentToAll, permit);
    } else {
      forwardUntilExecuted(envelope);
      permit.release();
    }
  }

  public void onSlowPathRequested(long slot) {
    slowPathSlot = Math.max(slowPathSlot, slot);
  }

  /**
   * Has the envelope with a replica's renewal vote ordered. Like a backup's forward, the envelope
   * is not charged to its connection's byte budget while it waits.
   */
  public void onRenewalVote(ReplicaId from, Envelope envelope) {
    if (isPrimary()) {
      pool.addForwarded(from, envelope);
    } else {
      forwardUntilExecuted(envelope);
    }
  }

  public void onForward(ReplicaId backup, Envelope envelope) {
    if (isPrimary()) {
      pool.addForwarded(backup, envelope);
    }
  }

  public void onLagging(ReplicaId backup, long executed) {
    executionLag.onReport(backup, executed);
  }

  /**
   * Returns whether more than f backups report an execution backlog. Every quorum then includes one
   * of them, so a further slot would only wait behind that backlog.
   *
   * @param executed the last slot that the primary has executed
   */
  public boolean areBackupsLagging(long executed) {
    return executionLag.countBehind(executed) > cluster.f();
  }

  /** Complains of the primary if a batch that this backup has accepted is too old. */
  public void onBatch(long ageMillis) {
    if (staleBatches.isTooOld(ageMillis, clock.wallMillis())) {
      complain("its clock is more than " + Host.SKEW_MILLIS / 1000 + " s behind this replica's");
    }
  }

  /**
   * Returns the longest time for which any client has had a request waiting at this replica without
   * being served.
   */
  public long longestWaitMillis() {
    return Math.max(pool.longestWaitMillis(), forwardedRequests.longestWaitMillis());
  }

  /**
   * Records that a slot has been executed. Returns whether this backup was waiting for one of its
   * envelopes. A client turns to the backups only when the fast path has failed, so that slot needs
   * the slow path.
   */
  public boolean onExecuted(long slot, List<Envelope> envelopes, SlotReport report) {
    pool.onExecuted(slot, report);
    return forwardedRequests.onExecuted(envelopes, report);
  }

  /**
   * The state of this replica's own work at a tick. It tells delays that this replica causes from
   * delays that the primary causes.
   *
   * @param syncing whether the log has records that wait for a disk sync
   * @param behind whether the replica is catching up, or its disk has fallen behind
   * @param mayPropose whether the replica has requests that it would propose now, if the protocol
   *     allowed it
   * @param delayMicros how long the tick waited in the ordering stage's queue, up to about one tick
   */
  public record OwnWork(boolean syncing, boolean behind, boolean mayPropose, long delayMicros) {}

  public void tick(ExecutionFeed feed, long historyEnd, long stable, OwnWork own) {
    // During a view change, execution does not count as busy. It may be waiting for a checkpoint
    // that only an active view can make stable.
    boolean executing = active && feed.isExecuting();
    CommitWatermarks watermarks = feed.watermarks();
    slowPathSlot = Math.min(slowPathSlot, historyEnd);
    // Under a protocol that commits only on demand, a speculative slot counts as progress, but only
    // while nobody waits for the slow path.
    long progressSlot =
        cluster.capabilities().commitsOnDemand() && slowPathSlot <= watermarks.localCommitOrFinal()
            ? watermarks.lastExecutable()
            : watermarks.localCommitOrFinal();
    failureDetector.tick(new PrimaryFailureDetector.Sample(
        active,
        peers.hasLost(primary()),
        progressSlot,
        feed.executed(),
        historyEnd > progressSlot || own.mayPropose(),
        own.syncing() || own.behind() || executing));
    // Losing only the primary is no excuse for old batches, since peers pass on what the primary
    // withholds. A replica counts as cut off only when it is connected to less than a quorum.
    staleBatches.tick(
        clock.wallMillis(),
        own.behind() || feed.isFetching() || peers.connected() + 1 < cluster.quorum());
    forwardedRequests.tick(new ForwardedRequests.Sample(
        Math.max(watermarks.lastExecutable(), stable),
        feed.isFetching() ? OptionalLong.empty() : OptionalLong.of(feed.executed()),
        executing,
        own.behind(),
        peers.hasLost(primary()),
        own.delayMicros()));
    if (executionLag.tick(feed) && !isPrimary()) {
      peers.send(primary(), new PeerMessage.Lagging(feed.executed()).encode());
    }
    complaints.tick(view, active);
  }

  @Override
  public void forward(Envelope envelope) {
    peers.send(primary(), new PeerMessage.Forward(envelope).encode());
  }

  @Override
  public void checkExecuted(Envelope envelope, Consumer<Boolean> executed) {
    executedCheck.accept(envelope, executed);
  }

  @Override
  public void complain(String reason) {
    complaints.complain(view, reason);
  }

  public boolean isPrimary() {
    return primary().equals(self);
  }

  /**
   * Has this backup forward an envelope to the primary until it is executed. A witness does not do
   * so: it cannot tell whether an envelope has been executed, and would complain of a correct
   * primary.
   */
  private void forwardUntilExecuted(Envelope envelope) {
    if (!cluster.isWitness(self)) {
      forwardedRequests.add(envelope);
    }
  }

  private ReplicaId primary() {
    return cluster.primary(view);
  }
}
