package dev.tagma.internal.cli.gateway;

import dev.tagma.internal.cli.launcher.ParentProcessWatcher;
import dev.tagma.internal.cli.option.OptionValues;
import dev.tagma.internal.cli.output.Warning;
import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.gateway.AccessPolicy;
import dev.tagma.internal.gateway.GatewayListener;
import dev.tagma.internal.gateway.IpNetwork;
import dev.tagma.internal.gateway.Password;
import dev.tagma.internal.gateway.host.LocalUsers;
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

/**
 * The options that all gateways share: where to listen, and which users of this host to admit. It
 * also runs a gateway in the foreground until it ends.
 */
public final class ListenOptions {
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
  private ParentProcessWatcher parentWatcher = new ParentProcessWatcher();

  /**
   * Returns the access rules for a gateway whose protocol supports TLS, as Redis and NBD do.
   *
   * <p>If a password or a client certificate is configured, the gateway's own user and root must
   * present it too. Otherwise a proxy that runs as either user would let anybody through.
   *
   * @param remoteAccessOptions the options that admit other hosts, for the error message if none is
   *     given
   */
  public AccessPolicy access(
      Optional<Password> password, TlsOptions tls, String remoteAccessOptions) {
    ConfigException.require(
        users.isEmpty() || !tls.asksForCertificates(),
        "--allow-user does not go with --tls-client-ca, which admits only by certificate");
    boolean authenticates = password.isPresent() || tls.asksForCertificates();
    requireLoopbackUnless(authenticates, remoteAccessOptions);
    return warnIfUnencrypted(
        new AccessPolicy(address(), userIds(!authenticates), List.of(), password, tls.read()));
  }

  /** Returns the access rules for an NFS gateway, which has neither TLS nor passwords. */
  public AccessPolicy access(NfsClientOptions clients) {
    List<IpNetwork> networks = clients.networks();
    requireLoopbackUnless(!networks.isEmpty(), "--allow-address");
    return warnIfUnencrypted(
        new AccessPolicy(address(), userIds(true), networks, Optional.empty(), Optional.empty()));
  }

  private Set<Long> userIds(boolean withOwnAndRoot) {
    Set<Long> ids = new HashSet<>(withOwnAndRoot ? LocalUsers.ownAndRoot() : Set.of());
    users.forEach(user -> ids.add(LocalUsers.idOf(user)));
    return ids;
  }

  private void requireLoopbackUnless(boolean admitsOtherHosts, String remoteAccessOptions) {
    ConfigException.require(
        admitsOtherHosts || address().getAddress().isLoopbackAddress(),
        "other hosts can reach " + host + ", so --bind also needs " + remoteAccessOptions);
  }

  private static AccessPolicy warnIfUnencrypted(AccessPolicy access) {
    if (access.tls().isEmpty() && !access.address().getAddress().isLoopbackAddress()) {
      Warning.print("the gateway has no TLS, so the network can read and change all that passes");
    }
    return access;
  }

  private InetSocketAddress address() {
    InetSocketAddress address = new InetSocketAddress(
        Address.parseHost(host), OptionValues.requireInRange("--port", port, 0, 65_535));
    ConfigException.require(
        !address.isUnresolved(), "--bind names '" + host + "', which is not a known host");
    return address;
  }

  /**
   * Prints the gateway's address and any hints, and waits until the gateway closes. Scripts wait
   * for the "listening on" line to know that the gateway is ready.
   */
  public void serve(String protocolName, GatewayListener gateway, String... hints)
      throws InterruptedException {
    try (gateway) {
      parentWatcher.onParentExit(gateway::close);

      System.out.println(protocolName + " gateway listening on "
          + new Address(Address.parseHost(host), gateway.port()));
      List.of(hints).forEach(System.out::println);
      gateway.awaitClose();
    }
  }

  public void serveNfs(GatewayListener gateway) throws InterruptedException {
    serve("NFS", gateway, "Mount it with: " + mountCommand(address().getAddress(), gateway.port()));
  }

  /**
   * Returns the command that mounts an NFS gateway. It includes {@code nosuid} and {@code nodev},
   * because any admitted client could create a set-user-ID program or a device file.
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
