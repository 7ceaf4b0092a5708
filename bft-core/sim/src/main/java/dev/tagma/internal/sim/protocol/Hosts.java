package dev.tagma.internal.sim.protocol;

import dev.tagma.internal.protocol.HistoryWriter;
import dev.tagma.internal.protocol.Host;
import dev.tagma.internal.protocol.ProtocolLog;
import dev.tagma.internal.protocol.ProtocolNetwork;
import dev.tagma.internal.protocol.ProtocolReports;

/** Copies a {@link Host} with one capability replaced, for Byzantine replicas and tests. */
public final class Hosts {
  private Hosts() {}

  public static Host withLog(Host host, ProtocolLog log) {
    return new Host(
        host.self(),
        host.keyring(),
        log,
        host.network(),
        host.history(),
        host.historyWriter(),
        host.batches(),
        host.execution(),
        host.reports());
  }

  public static Host withNetwork(Host host, ProtocolNetwork network) {
    return new Host(
        host.self(),
        host.keyring(),
        host.log(),
        network,
        host.history(),
        host.historyWriter(),
        host.batches(),
        host.execution(),
        host.reports());
  }

  public static Host withHistoryWriter(Host host, HistoryWriter historyWriter) {
    return new Host(
        host.self(),
        host.keyring(),
        host.log(),
        host.network(),
        host.history(),
        historyWriter,
        host.batches(),
        host.execution(),
        host.reports());
  }

  public static Host withReports(Host host, ProtocolReports reports) {
    return new Host(
        host.self(),
        host.keyring(),
        host.log(),
        host.network(),
        host.history(),
        host.historyWriter(),
        host.batches(),
        host.execution(),
        reports);
  }
}
