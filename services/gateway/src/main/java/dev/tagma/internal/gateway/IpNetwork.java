package dev.tagma.internal.gateway;

import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.text.Text;
import io.netty.util.NetUtil;
import java.math.BigInteger;
import java.net.InetAddress;

/** An IP network: the addresses whose first {@code prefixBits} bits equal those of {@code base}. */
public record IpNetwork(InetAddress base, int prefixBits) {
  /** Reads an address such as {@code 10.0.0.7}, or a network such as {@code fd00::/64}. */
  public static IpNetwork parse(String text) {
    String[] parts = text.strip().split("/", 2);
    InetAddress base = NetUtil.createInetAddressFromIpAddressString(parts[0]);
    if (base != null && (parts.length == 1 || parts[1].matches("[0-9]{1,3}"))) {
      int bits = Byte.SIZE * base.getAddress().length;
      int prefixBits = parts.length == 1 ? bits : Integer.parseInt(parts[1]);
      if (prefixBits <= bits) {
        return new IpNetwork(base, prefixBits);
      }
    }
    throw new ConfigException("'" + Text.printable(text)
        + "' is neither an IP address, such as 10.0.0.7, nor a network, such as 10.0.0.0/24");
  }

  boolean contains(InetAddress address) {
    return address.getAddress().length == base.getAddress().length
        && prefixOf(address).equals(prefixOf(base));
  }

  /** Returns whether this network contains only loopback addresses. */
  boolean isLoopback() {
    return base.isLoopbackAddress() && prefixBits >= (base.getAddress().length == 4 ? 8 : 128);
  }

  private BigInteger prefixOf(InetAddress address) {
    byte[] bytes = address.getAddress();
    return new BigInteger(1, bytes).shiftRight(Byte.SIZE * bytes.length - prefixBits);
  }
}
