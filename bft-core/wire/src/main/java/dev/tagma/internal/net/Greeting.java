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
  private static final int WIRE_VERSION = 2;
  private static final int MAX_NAME = 32;

  private Greeting() {}

  static byte[] of(Cluster cluster) {
    return opening(MAGIC, WIRE_VERSION)
        .raw(cluster.id())
        .number(cluster.epoch())
        .toArray();
  }

  /** Checks a peer's, and returns its epoch. */
  static long check(Decoder in, Cluster cluster) {
    checkOpening(in, MAGIC, WIRE_VERSION);
    MalformedException.require(
        in.raw(Cluster.ID_BYTES).equals(cluster.id()), "it belongs to another cluster");
    return in.number();
  }

  /** Begins any greeting: a protocol's name, and its lowest and highest version. */
  static Encoder opening(String protocol, int version) {
    return new Encoder().text(protocol).number(version).number(version);
  }

  static void checkOpening(Decoder in, String protocol, int version) {
    MalformedException.require(in.text(MAX_NAME).equals(protocol), "it does not speak " + protocol);
    long lowest = in.number();
    long highest = in.number();
    MalformedException.require(
        lowest <= version && version <= highest,
        "it speaks wire versions %s to %s, and this release speaks %s"
            .formatted(lowest, highest, version));
  }
}
