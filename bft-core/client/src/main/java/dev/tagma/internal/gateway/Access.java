package dev.tagma.internal.gateway;

import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.List;
import java.util.Optional;
import java.util.Set;

/**
 * Where a gateway listens, and whom it admits. Whoever is admitted acts as the gateway's client.
 *
 * @param users the ids of users of this host who are admitted without the password
 * @param networks the addresses that are admitted without the password
 * @param password admits anybody else
 * @param tls if present, every client must use it. If it asks for certificates, every client must
 *     show one, and without a password that is enough
 */
public record Access(
    InetSocketAddress address,
    Set<Long> users,
    List<Network> networks,
    Optional<Password> password,
    Optional<ServerTls> tls) {

  /** Returns the default: only this process's user and root. */
  public static Access ownUserAndRoot(InetSocketAddress address) {
    return new Access(
        address, LocalUsers.ownAndRoot(), List.of(), Optional.empty(), Optional.empty());
  }

  /** Returns one that admits a network, and asks nothing else. */
  public static Access network(InetSocketAddress address, Network network) {
    return new Access(address, Set.of(), List.of(network), Optional.empty(), Optional.empty());
  }

  /** Returns whether a client can prove its right by a password or a certificate. */
  public boolean authenticates() {
    return password.isPresent() || tls.filter(ServerTls::asksForCertificates).isPresent();
  }

  /**
   * Returns whether a peer is admitted for its user or its address. A network that happens to hold
   * one of this host's addresses does not admit this host's users; only a loopback network does.
   */
  boolean trusts(Peer peer) {
    InetAddress from = peer.address();
    return peer.user().filter(users::contains).isPresent()
        || networks.stream()
            .anyMatch(
                network -> network.contains(from) && (!peer.isLocal() || network.isLoopback()));
  }
}
