package dev.tagma.internal.sim.protocol;

import dev.tagma.internal.cluster.CheckpointId;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.protocol.Protocol;
import dev.tagma.internal.protocol.StreamRules;

/**
 * A protocol that delegates events to another protocol. Byzantine replicas override the events that
 * they want to change.
 */
public abstract class ForwardingProtocol<M> implements Protocol<M> {
  protected abstract Protocol<M> inner();

  @Override
  public Checker<M> checker() {
    return inner().checker();
  }

  @Override
  public void onMessage(ReplicaId from, M message) {
    inner().onMessage(from, message);
  }

  @Override
  public void onTick() {
    inner().onTick();
  }

  @Override
  public void onCheckpoint(CheckpointId checkpoint) {
    inner().onCheckpoint(checkpoint);
  }

  @Override
  public void onSlowPathRequested(long slot) {
    inner().onSlowPathRequested(slot);
  }

  @Override
  public void onComplaints(long firstOpenView) {
    inner().onComplaints(firstOpenView);
  }

  @Override
  public StreamRules streamRules() {
    return inner().streamRules();
  }

  @Override
  public void advance() {
    inner().advance();
  }

  @Override
  public long view() {
    return inner().view();
  }

  @Override
  public boolean isActive() {
    return inner().isActive();
  }

  /** Logs nothing, because a Byzantine replica never replays its log. */
  @Override
  public void logAgain() {}
}
