package dev.tagma.internal.minbft;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.protocol.Host;
import dev.tagma.internal.protocol.Protocol;
import dev.tagma.internal.protocol.TrustedCounter;
import java.util.List;
import java.util.Set;

/**
 * The factory for the protocols {@code minbft} and {@code minzyzzyva}, which a replica finds
 * through {@link java.util.ServiceLoader}.
 */
public final class MinBftFactory implements Protocol.Factory {
  @Override
  public Set<ProtocolKind> kinds() {
    return Set.of(ProtocolKind.MINBFT, ProtocolKind.MINZYZZYVA);
  }

  @Override
  public Protocol<?> replay(Host host, TrustedCounter counter, List<Bytes> records) {
    return new MinBft(host, counter, records);
  }

  @Override
  public List<Encodable> inherit(
      ReplicaId self, ClusterConfig earlier, List<Bytes> records, ClusterConfig next) {
    return EpochCarryOver.inheritedRecords(self, earlier, records, next);
  }
}
