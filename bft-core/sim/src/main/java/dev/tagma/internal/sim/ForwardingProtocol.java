package dev.tagma.internal.sim;

import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.Snapshot;
import dev.tagma.internal.protocol.Protocol;
import dev.tagma.internal.usig.Ui;
import java.util.List;

/** A protocol that passes every event on, for a faulty replica to override. */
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
  public void onCertified(Ui ui) {
    inner().onCertified(ui);
  }

  @Override
  public void onCheckpoint(Snapshot checkpoint) {
    inner().onCheckpoint(checkpoint);
  }

  @Override
  public void onAsked(long slot) {
    inner().onAsked(slot);
  }

  @Override
  public void onComplaints(long firstOpenView) {
    inner().onComplaints(firstOpenView);
  }

  @Override
  public List<Long> holdCounters(long lastSlot) {
    return inner().holdCounters(lastSlot);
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

  /** A faulty replica never recovers from its log. */
  @Override
  public void logAgain() {}
}
