package dev.tagma.internal.zyzzyva;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.protocol.Host;
import dev.tagma.internal.protocol.Protocol;
import dev.tagma.internal.protocol.TrustedCounter;
import java.util.List;
import java.util.Set;

/**
 * The factory for the protocols {@code zyzzyva} and {@code zyzzyva5}, which a replica finds through
 * {@link java.util.ServiceLoader}.
 */
public final class ZyzzyvaFactory implements Protocol.Factory {
  @Override
  public Set<ProtocolKind> kinds() {
    return Set.of(ProtocolKind.ZYZZYVA, ProtocolKind.ZYZZYVA5);
  }

  @Override
  public Protocol<?> replay(Host host, TrustedCounter counter, List<Bytes> records) {
    return new Zyzzyva(host, records);
  }
}
