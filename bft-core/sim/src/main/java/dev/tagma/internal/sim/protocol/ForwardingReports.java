package dev.tagma.internal.sim.protocol;

import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.protocol.ProtocolReports;
import java.util.List;

/**
 * Delegates every call to a real host's reports. Subclasses override the calls that they want to
 * change or observe.
 */
public class ForwardingReports implements ProtocolReports {
  private final ProtocolReports real;

  protected ForwardingReports(ProtocolReports real) {
    this.real = real;
  }

  @Override
  public void raiseAlarm(String description, List<Encodable> evidence) {
    real.raiseAlarm(description, evidence);
  }

  @Override
  public void reportOtherRoots(long slot, List<ReplicaId> peers) {
    real.reportOtherRoots(slot, peers);
  }

  @Override
  public void warn(String warning) {
    real.warn(warning);
  }
}
