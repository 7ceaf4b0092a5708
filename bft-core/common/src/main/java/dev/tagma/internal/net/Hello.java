package dev.tagma.internal.net;

import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.codec.MalformedException;

/**
 * The first message that each end sends after the TLS handshake. It holds the range of wire
 * versions that the sender speaks, its cluster id and its epoch.
 */
final class Hello {
  private static final String MAGIC = "tagma";
  private static final int WIRE_VERSION = 2;
  private static final int MAX_NAME = 32;

  private Hello() {}

  static byte[] of(ClusterConfig cluster) {
    return header(MAGIC, WIRE_VERSION).raw(cluster.id()).number(cluster.epoch()).toArray();
  }

  /**
   * Checks a peer's hello, and returns the peer's epoch.
   *
   * @throws MalformedException if the peer speaks another protocol or version, or belongs to
   *     another cluster
   */
  static long check(Decoder in, ClusterConfig cluster) {
    checkHeader(in, MAGIC, WIRE_VERSION);
    MalformedException.require(
        in.raw(ClusterConfig.ID_BYTES).equals(cluster.id()), "it belongs to another cluster");
    return in.number();
  }

  /**
   * Encodes the header that the hello of every protocol starts with: the protocol's name, and the
   * lowest and highest version that the sender speaks.
   */
  static Encoder header(String protocol, int version) {
    return new Encoder().text(protocol).number(version).number(version);
  }

  static void checkHeader(Decoder in, String protocol, int version) {
    MalformedException.require(in.text(MAX_NAME).equals(protocol), "it does not speak " + protocol);
    long lowest = in.number();
    long highest = in.number();
    MalformedException.require(
        lowest <= version && version <= highest,
        "it speaks wire versions %s to %s, and this release speaks %s"
            .formatted(lowest, highest, version));
  }
}
