package dev.tagma.internal.cluster;

import dev.tagma.internal.codec.Encoder;

/**
 * The identity of a replica whose keys are not a member's in the current epoch, such as a retiring
 * replica of the previous epoch. It is never equal to the {@link ReplicaId} of the member that now
 * has the same number.
 */
public record RetiredReplicaId(ReplicaId id) implements Principal {
  @Override
  public void writeTo(Encoder out) {
    out.value(id);
  }

  @Override
  public String toString() {
    return "the retired " + id;
  }
}
