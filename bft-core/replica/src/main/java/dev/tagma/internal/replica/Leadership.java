package dev.tagma.internal.replica;

import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.execution.SlotReport;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.protocol.Host;
import dev.tagma.internal.util.Clock;
import java.util.List;
import java.util.OptionalLong;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import org.slf4j.LoggerFactory;

/**
 * What follows from who leads the view: where requests go, and when the primary is complained of.
 * It lives on the ordering stage.
 */
final class Leadership implements WaitingRoom.Office {
  private final ReplicaId self;
  private final Cluster cluster;
  private final Peers peers;
  private final Complaints complaints;
  private final BiConsumer<Envelope, Consumer<Boolean>> execution;
  private final Patience patience;
  private final Suspicion suspicion;
  private final Clock clock;
  private final RequestPool pool;
  private final BatchTimes times = new BatchTimes();
  private final Backlogs backlogs = new Backlogs();
  private final WaitingRoom room;
  private long view = -1;
  private boolean active;

  /** The last slot that someone waits to see certified or committed. */
  private long asked;

  /** Makes one that knows no view until {@link #follow} is called. */
  Leadership(
      ReplicaId self,
      Cluster cluster,
      Clock clock,
      Patience patience,
      Peers peers,
      Complaints complaints,
      BiConsumer<Envelope, Consumer<Boolean>> execution) {
    this.self = self;
    this.cluster = cluster;
    this.peers = peers;
    this.complaints = complaints;
    this.execution = execution;
    this.patience = patience;
    suspicion = new Suspicion(patience, this::complain);
    this.clock = clock;
    pool = new RequestPool(cluster, clock);
    room = new WaitingRoom(cluster, patience, this);
  }

  RequestPool pool() {
    return pool;
  }

  /** Takes the protocol's view, and returns whether that is news. */
  boolean follow(long newView, boolean isActive) {
    if (newView == view && isActive == active) {
      return false;
    }
    if (newView != view) {
      if (view >= 0) {
        patience.onViewEntered();
      }
      view = newView;
      room.restart(false);
      pool.drain().forEach(envelope -> {
        if (leads()) {
          pool.addForwarded(self, envelope);
        } else {
          await(envelope);
        }
      });
      if (leads()) {
        room.drain().forEach(envelope -> pool.addForwarded(self, envelope));
      }
    }
    active = isActive;
    asked = 0;
    room.restart(active);
    suspicion.restart();
    times.onViewEntered();
    if (view > 0) {
      LoggerFactory.getLogger(Replica.class)
          .info(
              "{} view {}, which {} leads", active ? "active in" : "changing to", view, primary());
    }
    return true;
  }

  void onRequest(Envelope envelope, boolean shared, Runnable done) {
    if (leads()) {
      pool.add(envelope, shared, done);
    } else {
      await(envelope);
      done.run();
    }
  }

  void onAsked(long slot) {
    asked = Math.max(asked, slot);
  }

  /** Takes a replica's envelope, which like a backup's forward holds no share of the transport. */
  void onConsent(ReplicaId from, Envelope envelope) {
    if (leads()) {
      pool.addForwarded(from, envelope);
    } else {
      await(envelope);
    }
  }

  void onForward(ReplicaId backup, Envelope envelope) {
    if (leads()) {
      pool.addForwarded(backup, envelope);
    }
  }

  void onLagging(ReplicaId backup, long executed) {
    backlogs.onReport(backup, executed);
  }

  /** Returns whether so many backups have a backlog that a further slot would wait behind it. */
  boolean areBackupsLagging(long executed) {
    return backlogs.countBehind(executed) > cluster.f();
  }

  void onBatch(long ageMillis) {
    if (times.isTooOld(ageMillis, clock.wallMillis())) {
      complain("its clock is more than " + Host.SKEW_MILLIS / 1000 + " s behind this replica's");
    }
  }

  /** Returns the longest that a client has had a request waiting here without being served. */
  long longestWaitMillis() {
    return Math.max(pool.longestWaitMillis(), room.longestWaitMillis());
  }

  /**
   * Returns whether a client had turned to this backup for one of them, and so lacks a fast quorum.
   */
  boolean onExecuted(long slot, List<Envelope> envelopes, SlotReport report) {
    pool.executed(slot, report);
    return room.onExecuted(envelopes, report);
  }

  /**
   * What a tick finds of this replica's own work.
   *
   * @param syncing whether its disk has work to do
   * @param behind whether it is catching up, or its disk has fallen behind
   * @param mayPropose whether it has requests that it would order now, if the protocol let it
   * @param delayMicros how long the tick waited for the ordering stage
   */
  record OwnWork(boolean syncing, boolean behind, boolean mayPropose, long delayMicros) {}

  void tick(ExecutionFeed feed, long historyEnd, long stable, OwnWork own) {
    // Between views execution may be waiting for a checkpoint, which only an active view can make
    // stable.
    boolean executing = active && feed.isExecuting();
    Assurance assurance = feed.assurance();
    asked = Math.min(asked, historyEnd);
    // A speculative slot is progress only while nobody waits for more.
    long settled = cluster.speculates() && asked <= assurance.settled()
        ? assurance.reach()
        : assurance.settled();
    suspicion.tick(new Suspicion.Sample(
        active,
        peers.hasLost(primary()),
        settled,
        feed.executed(),
        historyEnd > settled || own.mayPropose(),
        own.syncing() || own.behind() || executing));
    // Peers pass on what the primary withholds, so only a replica that lacks a quorum misses
    // batches.
    times.tick(
        clock.wallMillis(),
        own.behind() || feed.isFetching() || peers.connected() + 1 < cluster.quorum());
    room.tick(new WaitingRoom.Sample(
        Math.max(assurance.reach(), stable),
        feed.isFetching() ? OptionalLong.empty() : OptionalLong.of(feed.executed()),
        executing,
        own.behind(),
        peers.hasLost(primary()),
        own.delayMicros()));
    if (backlogs.tick(feed) && !leads()) {
      peers.send(primary(), new PeerMessage.Lagging(feed.executed()).encode());
    }
    complaints.tick(view, active);
  }

  @Override
  public void forward(Envelope envelope) {
    peers.send(primary(), new PeerMessage.Forward(envelope).encode());
  }

  @Override
  public void recall(Envelope envelope, Consumer<Boolean> executed) {
    execution.accept(envelope, executed);
  }

  @Override
  public void complain(String reason) {
    complaints.complain(view, reason);
  }

  boolean leads() {
    return primary().equals(self);
  }

  /** A witness cannot tell a request that has run, and would complain of a correct primary. */
  private void await(Envelope envelope) {
    if (!cluster.isWitness(self)) {
      room.add(envelope);
    }
  }

  private ReplicaId primary() {
    return cluster.primary(view);
  }
}
