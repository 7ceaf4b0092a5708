package dev.tagma.internal.cluster;

import dev.tagma.internal.codec.Encoder;

/** The number, from 0, of a storage server: one that answers clients and talks to no other. */
public record ServerId(int index) implements Principal {
  @Override
  public void writeTo(Encoder out) {
    out.number(index);
  }

  @Override
  public String toString() {
    return "server " + index;
  }
}
