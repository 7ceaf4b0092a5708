package dev.tagma.internal.pbft;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.protocol.Host;
import dev.tagma.internal.protocol.Protocol;
import dev.tagma.internal.protocol.TrustedCounter;
import java.util.List;
import java.util.Set;

/**
 * The factory for the protocol {@code pbft}, which a replica finds through
 * {@link java.util.ServiceLoader}.
 */
public final class PbftFactory implements Protocol.Factory {
  @Override
  public Set<ProtocolKind> kinds() {
    return Set.of(ProtocolKind.PBFT);
  }

  @Override
  public Protocol<?> replay(Host host, TrustedCounter counter, List<Bytes> records) {
    return new Pbft(host, records);
  }
}
