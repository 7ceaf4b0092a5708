package dev.tagma.internal.cli;

import dev.tagma.internal.gateway.Network;
import java.util.ArrayList;
import java.util.List;
import picocli.CommandLine.Option;

/** The other hosts that an NFS gateway admits. NFS version 3 has no passwords. */
final class NfsClientOptions {
  @Option(
      names = "--allow-address",
      paramLabel = "ADDRESS[/BITS]",
      split = ",",
      description =
          "Admits every user at these IP addresses or networks. Users of this host are admitted only by a loopback address.")
  private List<String> addresses = new ArrayList<>();

  List<Network> networks() {
    return addresses.stream().map(Network::parse).toList();
  }
}
