package dev.tagma.internal.replica;

import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.message.Envelope;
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
  private final RequestPool pool = new RequestPool();
  private final WaitingRoom room;
  private long view = -1;
  private boolean active;

  /** The last slot that someone waits to see certified or committed. */
  private long asked;

  /** Makes one that knows no view until {@link #follow} is called. */
  Leadership(
      ReplicaId self,
      Cluster cluster,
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
    room = new WaitingRoom(patience, this);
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

  void onBatch(long ageMillis, boolean lagging) {
    suspicion.onBatch(ageMillis, lagging);
  }

  /**
   * Returns whether a client had turned to this backup for one of them, and so lacks a fast quorum.
   */
  boolean onExecuted(long slot, List<Digest> envelopes) {
    pool.executed(slot);
    return room.onExecuted(envelopes);
  }

  /** Takes a tick, and whether this replica's own disk or catch-up has work to do. */
  void tick(ExecutionFeed feed, long historyEnd, long stable, boolean behind) {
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
        historyEnd > settled || !pool.isEmpty(),
        behind || executing));
    room.tick(
        Math.max(assurance.reach(), stable),
        feed.isFetching() ? OptionalLong.empty() : OptionalLong.of(feed.executed()),
        peers.hasLost(primary()));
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
