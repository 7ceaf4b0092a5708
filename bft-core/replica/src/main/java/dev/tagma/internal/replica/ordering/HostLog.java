package dev.tagma.internal.replica.ordering;

import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.log.Log;
import dev.tagma.internal.protocol.ProtocolLog;
import dev.tagma.internal.replica.history.DurabilityBarrier;
import dev.tagma.internal.replica.history.LogRecords;

/** Writes a protocol's records to the replica's log. */
final class HostLog implements ProtocolLog {
  private final DurabilityBarrier barrier;

  HostLog(DurabilityBarrier barrier) {
    this.barrier = barrier;
  }

  @Override
  public void write(Encodable record) {
    barrier.log(LogRecords.ofProtocol(record));
  }

  @Override
  public void writeLazily(Encodable record) {
    barrier.logLazily(LogRecords.ofProtocol(record));
  }

  @Override
  public RuntimeException incomplete(String evidence) {
    return Log.lost(evidence);
  }
}
