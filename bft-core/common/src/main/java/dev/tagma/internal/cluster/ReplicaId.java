package dev.tagma.internal.cluster;

import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encoder;

/** A replica's number in the configuration, from 0. */
public record ReplicaId(int index) implements Principal, Comparable<ReplicaId> {
  public static ReplicaId read(Decoder in) {
    return new ReplicaId(in.upTo(Limits.REPLICAS - 1));
  }

  @Override
  public void writeTo(Encoder out) {
    out.number(index);
  }

  @Override
  public int compareTo(ReplicaId other) {
    return Integer.compare(index, other.index);
  }

  @Override
  public String toString() {
    return "replica " + index;
  }
}
