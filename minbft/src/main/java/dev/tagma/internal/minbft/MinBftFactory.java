package dev.tagma.internal.minbft;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.protocol.Host;
import dev.tagma.internal.protocol.Protocol;
import java.util.List;

/** Provides the protocol {@code minbft}. */
public final class MinBftFactory implements Protocol.Factory {
  @Override
  public ProtocolKind kind() {
    return ProtocolKind.MINBFT;
  }

  @Override
  public Protocol<?> recover(Host host, List<Bytes> records) {
    return new MinBft(host, records);
  }
}
