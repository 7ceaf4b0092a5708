package dev.tagma.internal.cli;

import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.yaml.ConfigException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import picocli.CommandLine.Option;

/** Where a gateway listens. */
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

  InetSocketAddress address() {
    InetSocketAddress address =
        new InetSocketAddress(Address.parseHost(host), Main.inRange("--port", port, 0, 65_535));
    ConfigException.require(
        !address.isUnresolved(), "--bind names '" + host + "', which is not a known host");
    return address;
  }

  /** Prints the one line that tells scripts that a gateway is ready, and where. */
  void announce(String what, int boundPort) {
    InetAddress address = address().getAddress();
    if (!address.isLoopbackAddress()) {
      System.err.println(
          "tagma: warning: the gateway has no passwords and no TLS, and other hosts can reach it");
    }
    System.out.println(
        what + " gateway listening on " + new Address(Address.parseHost(host), boundPort));
  }
}
