package dev.tagma.internal.cli.option;

import dev.tagma.internal.client.ClientFolder;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.kv.KvService;
import java.nio.file.Path;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;
import picocli.CommandLine.ScopeType;

/**
 * The {@code --client} option, which names the client's folder for the commands that connect to a
 * cluster or a block store.
 */
public final class ClientFolderOption {
  /** The names by which a configuration can refer to the key-value service. */
  public static final Set<String> KV_SERVICE_NAMES = Set.of("kv", KvService.class.getName());

  @Option(
      names = {"-c", "--client"},
      paramLabel = "DIR/client",
      scope = ScopeType.INHERIT,
      description =
          "The client's folder, which for admin must be an admin's. For backup, the role backup will do too.")
  private @Nullable Path folder;

  public ClientFolder read() {
    return ClientFolder.read(path());
  }

  public Path path() {
    if (folder == null) {
      throw new ConfigException("name the client's folder with -c DIR/client");
    }
    return folder;
  }

  /**
   * Reads the client's folder, and fails unless its cluster runs one of the given services.
   *
   * @param requirement the start of the error message, which says what service the command needs
   */
  public ClientFolder readForService(Set<String> services, String requirement) {
    ClientFolder read = read();
    String service = read.cluster().service().name();
    ConfigException.require(
        services.contains(service), requirement + ", and this cluster runs '" + service + "'");
    return read;
  }
}
