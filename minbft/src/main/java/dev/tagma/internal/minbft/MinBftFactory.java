package dev.tagma.internal.minbft;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.protocol.Host;
import dev.tagma.internal.protocol.Protocol;
import java.util.List;
import java.util.Set;

/** Provides the protocols {@code minbft} and {@code minzyzzyva}. */
public final class MinBftFactory implements Protocol.Factory {
  @Override
  public Set<ProtocolKind> kinds() {
    return Set.of(ProtocolKind.MINBFT, ProtocolKind.MINZYZZYVA);
  }

  @Override
  public Protocol<?> recover(Host host, List<Bytes> records) {
    return new MinBft(host, records);
  }

  @Override
  public List<Encodable> inherit(
      ReplicaId self, Cluster earlier, List<Bytes> records, Cluster next) {
    return Bequest.of(self, earlier, records, next);
  }
}
