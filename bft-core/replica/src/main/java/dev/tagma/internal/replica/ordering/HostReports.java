package dev.tagma.internal.replica.ordering;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.protocol.ProtocolReports;
import dev.tagma.internal.replica.env.ReplicaListener;
import dev.tagma.internal.text.RateLimitedLogger;
import java.util.Base64;
import java.util.List;
import org.slf4j.LoggerFactory;

/** Passes a protocol's reports to the replica's output and to its listener. */
final class HostReports implements ProtocolReports {
  private final RateLimitedLogger warnings;
  private final ReplicaListener listener;

  HostReports(RateLimitedLogger warnings, ReplicaListener listener) {
    this.warnings = warnings;
    this.listener = listener;
  }

  @Override
  public void raiseAlarm(String alarm, List<Encodable> evidence) {
    LoggerFactory.getLogger(HostReports.class)
        .error(
            "ALARM: {}. The evidence, in Base64: {}",
            alarm,
            evidence.stream()
                .map(message -> Base64.getEncoder().encodeToString(message.encode()))
                .toList());
    listener.onAlarm(
        alarm, evidence.stream().map(message -> Bytes.of(message.encode())).toList());
  }

  @Override
  public void reportOtherRoots(long slot, List<ReplicaId> peers) {
    peers.forEach(peer -> warn(peer + " has another state at slot " + slot
        + " than this replica; is the service deterministic?"));
    listener.onOtherRoots(slot, peers);
  }

  @Override
  public void warn(String warning) {
    warnings.warn(warning);
  }
}
