package dev.tagma.internal.cli.admin;

import dev.tagma.Bytes;
import dev.tagma.Caller;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.text.Text;
import java.util.ArrayList;
import java.util.List;
import picocli.CommandLine.Option;

/** The option that limits a client to some keys of the key-value store. */
final class KeyPrefixOption {
  @Option(
      names = "--prefix",
      paramLabel = "TEXT",
      description =
          "Lets the client reach only the keys of the key-value store that begin with this. It may be repeated.")
  private List<String> prefixes = new ArrayList<>();

  boolean isGiven() {
    return !prefixes.isEmpty();
  }

  /** Returns the client with exactly the prefixes that were given, which may be none. */
  ClusterConfig.Client applyTo(ClusterConfig.Client client, ClusterConfig cluster) {
    ConfigException.require(
        !isGiven() || cluster.service().name().equals("kv"),
        "only the built-in service kv enforces key prefixes, and this cluster runs "
            + cluster.service().name());
    ConfigException.require(
        !isGiven() || client.role() != Caller.Role.BACKUP,
        "a backup holds all keys, so the role backup takes no --prefix");
    for (String prefix : prefixes) {
      ConfigException.require(
          !prefix.endsWith("*"),
          "'" + Text.printable(prefix) + "' is a pattern; give the prefix without its '*'");
    }
    return new ClusterConfig.Client(
        client.id(),
        client.role(),
        client.keys(),
        prefixes.stream().map(Bytes::utf8).toList());
  }
}
