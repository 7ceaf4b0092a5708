package dev.tagma.internal.cluster;

import dev.tagma.internal.codec.Encoder;

/** A replica of the epoch before this one, by keys that are no longer a member's. */
public record Retired(ReplicaId id) implements Principal {
  @Override
  public void writeTo(Encoder out) {
    out.value(id);
  }

  @Override
  public String toString() {
    return "the retired " + id;
  }
}
