package dev.tagma.internal.cli;

import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.gateway.Access;
import dev.tagma.internal.gateway.Listener;
import dev.tagma.internal.gateway.LocalUsers;
import dev.tagma.internal.gateway.Network;
import dev.tagma.internal.gateway.Password;
import dev.tagma.internal.yaml.ConfigException;
import java.net.Inet6Address;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/** Where a gateway listens, for which users of its host, and until when. */
final class ListenOptions {
  @Option(
      names = "--port",
      paramLabel = "N",
      required = true,
      description = "The port, or 0 for any that is free.")
  private int port;

  @Option(
      names = "--bind",
      paramLabel = "ADDRESS",
      description =
          "The address (default: ${DEFAULT-VALUE}). One beyond loopback needs a way to admit other hosts.")
  private String host = "127.0.0.1";

  @Option(
      names = "--allow-user",
      paramLabel = "USER",
      split = ",",
      description =
          "Admits these users of this host, by name or number, to all that the gateway serves. By default only its own user and root are admitted.")
  private List<String> users = new ArrayList<>();

  @Mixin
  private Tether tether = new Tether();

  /**
   * Returns the access to a gateway whose protocol has TLS. A password or a certificate is asked of
   * the own user and root too, since a proxy that runs as either would pass anybody on.
   *
   * @param remedy the options that admit other hosts
   */
  Access access(Optional<Password> password, TlsOptions tls, String remedy) {
    ConfigException.require(
        users.isEmpty() || !tls.asksForCertificates(),
        "--allow-user does not go with --tls-client-ca, which admits only by certificate");
    boolean authenticates = password.isPresent() || tls.asksForCertificates();
    requireLoopbackUnless(authenticates, remedy);
    return warnIfInClear(
        new Access(address(), userIds(!authenticates), List.of(), password, tls.read()));
  }

  /** Returns the access to an NFS gateway. */
  Access access(NfsClientOptions clients) {
    List<Network> networks = clients.networks();
    requireLoopbackUnless(!networks.isEmpty(), "--allow-address");
    return warnIfInClear(
        new Access(address(), userIds(true), networks, Optional.empty(), Optional.empty()));
  }

  private Set<Long> userIds(boolean withOwnAndRoot) {
    Set<Long> ids = new HashSet<>(withOwnAndRoot ? LocalUsers.ownAndRoot() : Set.of());
    users.forEach(user -> ids.add(LocalUsers.idOf(user)));
    return ids;
  }

  private void requireLoopbackUnless(boolean admitsOtherHosts, String remedy) {
    ConfigException.require(
        admitsOtherHosts || address().getAddress().isLoopbackAddress(),
        "other hosts can reach " + host + ", so --bind also needs " + remedy);
  }

  private static Access warnIfInClear(Access access) {
    if (access.tls().isEmpty() && !access.address().getAddress().isLoopbackAddress()) {
      Main.warn("the gateway has no TLS, so the network can read and change all that passes");
    }
    return access;
  }

  private InetSocketAddress address() {
    InetSocketAddress address =
        new InetSocketAddress(Address.parseHost(host), Main.inRange("--port", port, 0, 65_535));
    ConfigException.require(
        !address.isUnresolved(), "--bind names '" + host + "', which is not a known host");
    return address;
  }

  /**
   * Prints the line that tells scripts that a gateway is ready, and where, and waits for its end.
   */
  void serve(String what, Listener gateway, String... hints) throws InterruptedException {
    try (gateway) {
      tether.atEndOfInput(gateway::close);

      System.out.println(
          what + " gateway listening on " + new Address(Address.parseHost(host), gateway.port()));
      List.of(hints).forEach(System.out::println);
      gateway.awaitClose();
    }
  }

  void serveNfs(Listener gateway) throws InterruptedException {
    serve("NFS", gateway, "Mount it with: " + mountCommand(address().getAddress(), gateway.port()));
  }

  /**
   * Whoever is admitted can make a set-user-ID program or a device, so the mount honours neither.
   */
  private static String mountCommand(InetAddress bound, int port) {
    InetAddress server = bound.isAnyLocalAddress() ? InetAddress.getLoopbackAddress() : bound;
    boolean isVersion6 = server instanceof Inet6Address;
    return "mount -t nfs -o vers=3,proto=%1$s,mountproto=%1$s,port=%2$s,mountport=%2$s,nolock,noacl,nosuid,nodev %3$s:/ /mnt"
        .formatted(
            isVersion6 ? "tcp6" : "tcp",
            port,
            isVersion6 ? "'[" + server.getHostAddress() + "]'" : server.getHostAddress());
  }
}
