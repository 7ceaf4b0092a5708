package dev.tagma.internal.net;

import dev.tagma.Bytes;
import io.netty.channel.Channel;
import java.net.InetAddress;
import java.net.InetSocketAddress;

/**
 * Where a connection comes from: an IPv4 address, or the first 64 bits of an IPv6 address, since
 * one host can use all addresses that share those.
 */
public record Source(Bytes prefix) {
  private static final int PREFIX_BYTES = 8;

  public static Source of(Channel channel) {
    return channel.remoteAddress() instanceof InetSocketAddress remote
        ? of(remote.getAddress())
        : new Source(Bytes.EMPTY);
  }

  static Source of(InetAddress address) {
    byte[] bytes = address.getAddress();
    return new Source(Bytes.of(bytes, 0, Math.min(bytes.length, PREFIX_BYTES)));
  }
}
