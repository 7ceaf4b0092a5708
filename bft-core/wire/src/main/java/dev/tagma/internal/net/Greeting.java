package dev.tagma.internal.net;

import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.codec.MalformedException;

/**
 * The first message each way: the wire versions that its sender speaks, its cluster and its epoch.
 */
final class Greeting {
  private static final String MAGIC = "tagma";
  private static final int WIRE_VERSION = 1;

  private Greeting() {}

  static byte[] of(Cluster cluster) {
    return new Encoder()
        .text(MAGIC)
        .number(WIRE_VERSION)
        .number(WIRE_VERSION)
        .raw(cluster.id())
        .number(cluster.epoch())
        .toArray();
  }

  /** Checks a peer's, and returns its epoch. */
  static long check(Decoder in, Cluster cluster) {
    MalformedException.require(in.text(MAGIC.length()).equals(MAGIC), "it does not speak Tagma");
    long lowest = in.number();
    long highest = in.number();
    MalformedException.require(
        lowest <= WIRE_VERSION && WIRE_VERSION <= highest,
        "it speaks wire versions %s to %s, and this release speaks %s"
            .formatted(lowest, highest, WIRE_VERSION));
    MalformedException.require(
        in.raw(Cluster.ID_BYTES).equals(cluster.id()), "it belongs to another cluster");
    return in.number();
  }
}
