package dev.tagma.internal.cli;

import dev.tagma.internal.client.ClientFolder;
import dev.tagma.internal.yaml.ConfigException;
import dev.tagma.kv.KvService;
import java.nio.file.Path;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;
import picocli.CommandLine.ScopeType;

/** The client's folder, for the commands that speak to a cluster. */
final class ClientOption {
  static final Set<String> KEY_VALUE_STORE = Set.of("kv", KvService.class.getName());

  @Option(
      names = {"-c", "--client"},
      paramLabel = "DIR/client",
      scope = ScopeType.INHERIT,
      description = "The client's folder, which for admin and backup must be an admin's.")
  private @Nullable Path folder;

  ClientFolder read() {
    return ClientFolder.read(path());
  }

  Path path() {
    if (folder == null) {
      throw new ConfigException("name the client's folder with -c DIR/client");
    }
    return folder;
  }

  /** Reads the folder of a cluster whose service has one of these names. */
  ClientFolder readFor(Set<String> services, String need) {
    ClientFolder read = read();
    String service = read.cluster().service().name();
    ConfigException.require(
        services.contains(service), need + ", and this cluster runs '" + service + "'");
    return read;
  }
}
