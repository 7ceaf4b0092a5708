package dev.tagma.internal.gateway;

import dev.tagma.internal.gateway.host.LocalUsers;
import dev.tagma.internal.gateway.host.PeerIdentity;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.List;
import java.util.Optional;
import java.util.Set;

/**
 * The address on which a gateway listens, and the rules for which peers it admits. An admitted peer
 * can do everything that the gateway itself may do as a client.
 *
 * @param users the ids of this host's users who are admitted without the password
 * @param networks the addresses that are admitted without the password
 * @param password if present, admits any other peer that gives it
 * @param tls if present, every peer must use TLS. If these settings ask for certificates, every
 *     peer must also show one. If there is no password, a valid certificate alone admits a peer
 */
public record AccessPolicy(
    InetSocketAddress address,
    Set<Long> users,
    List<IpNetwork> networks,
    Optional<Password> password,
    Optional<ServerTls> tls) {

  /** Returns the default policy, which admits only this process's user and root. */
  public static AccessPolicy ownUserAndRoot(InetSocketAddress address) {
    return new AccessPolicy(
        address, LocalUsers.ownAndRoot(), List.of(), Optional.empty(), Optional.empty());
  }

  /**
   * Returns a policy that admits only the addresses of one network, with no password and no TLS.
   */
  public static AccessPolicy network(InetSocketAddress address, IpNetwork network) {
    return new AccessPolicy(
        address, Set.of(), List.of(network), Optional.empty(), Optional.empty());
  }

  /** Returns whether a peer can be admitted by a password or by a certificate. */
  public boolean acceptsCredentials() {
    return password.isPresent() || tls.filter(ServerTls::asksForCertificates).isPresent();
  }

  /**
   * Returns whether a peer is admitted because of its user or its address. A peer on this host
   * matches only a loopback network, so that listing a network that contains this host's address
   * does not admit all users of this host.
   */
  boolean trusts(PeerIdentity peer) {
    InetAddress from = peer.address();
    return peer.user().filter(users::contains).isPresent()
        || networks.stream()
            .anyMatch(
                network -> network.contains(from) && (!peer.isLocal() || network.isLoopback()));
  }
}
