package dev.tagma.internal.minbft;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ProtocolKind;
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
}
