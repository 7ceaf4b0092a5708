package dev.tagma.internal.cli;

import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.gateway.Listener;
import dev.tagma.internal.yaml.ConfigException;
import java.net.Inet6Address;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.List;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/** Where a gateway listens, and until when. */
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
          "The address (default: ${DEFAULT-VALUE}). Whoever reaches it acts as the client.")
  private String host = "127.0.0.1";

  @Mixin
  private Tether tether = new Tether();

  InetSocketAddress address() {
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
      if (!address().getAddress().isLoopbackAddress()) {
        Main.warn("the gateway has no passwords and no TLS, and other hosts can reach it");
      }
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
   * Whoever reaches the port can make a set-user-ID program or a device, so the mount honours
   * neither.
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
