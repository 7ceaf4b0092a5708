package dev.tagma.internal.gateway.host;

import java.net.Inet6Address;
import java.net.InetAddress;
import java.util.HexFormat;
import java.util.Optional;

/**
 * What a gateway knows about the other end of a connection.
 *
 * @param isLocal whether the peer is, or may be, on this host
 * @param user the id of the user who owns the peer's socket, if that is known
 * @param description names the peer in messages. If the lookup of the user failed, it says why
 */
public record PeerIdentity(
    InetAddress address, boolean isLocal, Optional<Long> user, String description) {
  private static final int IPV6_NETWORK_BYTES = 8;

  /** Returns a peer that is known only by its address. */
  public static PeerIdentity at(InetAddress address) {
    return new PeerIdentity(
        address, address.isLoopbackAddress(), Optional.empty(), address.getHostAddress());
  }

  public static PeerIdentity ofUser(InetAddress address, long user) {
    return new PeerIdentity(address, true, Optional.of(user), "user " + user);
  }

  static PeerIdentity ofUnknownUser(InetAddress address, String why) {
    return new PeerIdentity(
        address, true, Optional.empty(), "a client whose user cannot be learnt (" + why + ")");
  }

  /**
   * Returns the peer's <i>source</i>, the key by which limits are counted: a local user, an IPv4
   * address, or a 64-bit IPv6 network. A local user can choose any loopback address, and an IPv6
   * host any address in its network, so counting those by address would let them evade a limit.
   */
  public String source() {
    if (isLocal) {
      return user.map(id -> "user " + id).orElse("this host");
    }
    return address instanceof Inet6Address
        ? HexFormat.of().formatHex(address.getAddress(), 0, IPV6_NETWORK_BYTES)
        : address.getHostAddress();
  }
}
