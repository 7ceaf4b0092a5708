package dev.tagma.internal.cluster;

import dev.tagma.internal.codec.Encoder;

/**
 * The number, from 0, of a block server or an archive's provider. Such a server answers clients and
 * never talks to another server.
 */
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
