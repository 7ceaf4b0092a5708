package dev.tagma.internal.gateway;

import java.net.Inet6Address;
import java.net.InetAddress;
import java.util.HexFormat;
import java.util.Optional;

/**
 * What is known of the other end of a connection.
 *
 * @param isLocal whether it is, or may be, on this host
 * @param user the id of the user who owns its socket
 * @param description names it in a message, and says why the user is not known, if that matters
 */
record Peer(InetAddress address, boolean isLocal, Optional<Long> user, String description) {
  private static final int IPV6_NETWORK_BYTES = 8;

  /** Returns a peer that has not been looked up. */
  static Peer at(InetAddress address) {
    return new Peer(
        address, address.isLoopbackAddress(), Optional.empty(), address.getHostAddress());
  }

  static Peer ofUser(InetAddress address, long user) {
    return new Peer(address, true, Optional.of(user), "user " + user);
  }

  static Peer ofUnknownUser(InetAddress address, String why) {
    return new Peer(
        address, true, Optional.empty(), "a client whose user cannot be learnt (" + why + ")");
  }

  /**
   * Returns what limits are counted by. A local user can choose among all loopback addresses, and
   * an IPv6 host among those of a 64-bit network, so each of those sets counts as one.
   */
  String source() {
    if (isLocal) {
      return user.map(id -> "user " + id).orElse("this host");
    }
    return address instanceof Inet6Address
        ? HexFormat.of().formatHex(address.getAddress(), 0, IPV6_NETWORK_BYTES)
        : address.getHostAddress();
  }
}
