package dev.tagma.internal.cli.gateway;

import dev.tagma.internal.gateway.IpNetwork;
import java.util.ArrayList;
import java.util.List;
import picocli.CommandLine.Option;

/**
 * The {@code --allow-address} option, which lists the other hosts that an NFS gateway admits. They
 * are admitted by address because NFS version 3 has no passwords.
 */
public final class NfsClientOptions {
  @Option(
      names = "--allow-address",
      paramLabel = "ADDRESS[/BITS]",
      split = ",",
      description =
          "Admits every user at these IP addresses or networks. Users of this host are admitted only by a loopback address.")
  private List<String> addresses = new ArrayList<>();

  List<IpNetwork> networks() {
    return addresses.stream().map(IpNetwork::parse).toList();
  }
}
