package dev.tagma.internal.net.io;

import dev.tagma.Bytes;
import io.netty.channel.Channel;
import java.net.InetAddress;
import java.net.InetSocketAddress;

/**
 * The address that a connection comes from, as limits count it: an IPv4 address, or the first 64
 * bits of an IPv6 address. One host can use every IPv6 address with the same 64-bit prefix.
 */
public record SourceAddress(Bytes prefix) {
  private static final int PREFIX_BYTES = 8;

  public static SourceAddress of(Channel channel) {
    return channel.remoteAddress() instanceof InetSocketAddress remote
        ? of(remote.getAddress())
        : new SourceAddress(Bytes.EMPTY);
  }

  static SourceAddress of(InetAddress address) {
    byte[] bytes = address.getAddress();
    return new SourceAddress(Bytes.of(bytes, 0, Math.min(bytes.length, PREFIX_BYTES)));
  }
}
