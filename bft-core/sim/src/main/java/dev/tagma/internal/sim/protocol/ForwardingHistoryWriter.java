package dev.tagma.internal.sim.protocol;

import dev.tagma.internal.cluster.CheckpointId;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.protocol.HistorySegment;
import dev.tagma.internal.protocol.HistoryWriter;

/**
 * Delegates every call to a real history writer. Subclasses override the calls that they want to
 * change or observe.
 */
public class ForwardingHistoryWriter implements HistoryWriter {
  private final HistoryWriter real;

  protected ForwardingHistoryWriter(HistoryWriter real) {
    this.real = real;
  }

  @Override
  public boolean propose() {
    return real.propose();
  }

  @Override
  public boolean isDurable() {
    return real.isDurable();
  }

  @Override
  public boolean append(Batch batch) {
    return real.append(batch);
  }

  @Override
  public boolean installBase(long view, HistorySegment base, Encodable record) {
    return real.installBase(view, base, record);
  }

  @Override
  public void stabilize(CheckpointId checkpoint) {
    real.stabilize(checkpoint);
  }
}
