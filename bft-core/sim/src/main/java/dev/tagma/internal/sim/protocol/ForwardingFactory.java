package dev.tagma.internal.sim.protocol;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.protocol.Protocol;
import java.util.List;
import java.util.Set;

/**
 * A protocol factory that delegates to a real one, except that subclasses decide how the protocol
 * is built from its log records.
 */
public abstract class ForwardingFactory implements Protocol.Factory {
  private final Protocol.Factory real;

  public ForwardingFactory(Protocol.Factory real) {
    this.real = real;
  }

  @Override
  public Set<ProtocolKind> kinds() {
    return real.kinds();
  }

  @Override
  public List<Encodable> inherit(
      ReplicaId self, ClusterConfig earlier, List<Bytes> records, ClusterConfig next) {
    return real.inherit(self, earlier, records, next);
  }
}
