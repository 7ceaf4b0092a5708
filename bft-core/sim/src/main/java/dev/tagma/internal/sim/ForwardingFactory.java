package dev.tagma.internal.sim;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.protocol.Protocol;
import java.util.List;
import java.util.Set;

/** A factory that passes all but the recovery on to a real one. */
abstract class ForwardingFactory implements Protocol.Factory {
  private final Protocol.Factory real;

  ForwardingFactory(Protocol.Factory real) {
    this.real = real;
  }

  @Override
  public Set<ProtocolKind> kinds() {
    return real.kinds();
  }

  @Override
  public List<Encodable> inherit(
      ReplicaId self, Cluster earlier, List<Bytes> records, Cluster next) {
    return real.inherit(self, earlier, records, next);
  }
}
