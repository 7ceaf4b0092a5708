package dev.tagma.internal.cli.blocks;

import dev.tagma.Caller;
import dev.tagma.internal.blocks.coding.CodeParameters;
import dev.tagma.internal.blocks.config.BlockStoreFile;
import dev.tagma.internal.blocks.host.BlockStoreCreator;
import dev.tagma.internal.cli.option.OptionValues;
import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ServerId;
import dev.tagma.internal.error.ConfigException;
import java.io.IOException;
import java.nio.file.Path;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/**
 * The {@code tagma blocks keygen} command, which makes the folder and keys of a block store's new
 * client or replacement server.
 */
@Command(
    name = "keygen",
    description =
        "Makes the folder and keys of a new client, or of a server that replaces one, and prints its entry for blocks.yaml.")
final class BlocksKeygenCommand implements Callable<Integer> {
  @Parameters(paramLabel = "FOLDER", description = "The folder to make.")
  private Path folder = Path.of("");

  @Option(names = "--client", paramLabel = "NAME", description = "A new client's name.")
  private @Nullable String name;

  @Option(
      names = "--role",
      paramLabel = "ROLE",
      description = "The new client's role: read-only, read-write or admin (default: read-write).")
  private Caller.Role role = Caller.Role.READ_WRITE;

  @Option(
      names = "--server",
      paramLabel = "I",
      description = "The id of a server that is replaced.")
  private @Nullable Integer index;

  @Option(names = "--host", paramLabel = "HOST", description = "The new server's host.")
  private @Nullable String host;

  @Option(names = "--port", paramLabel = "N", description = "The new server's port.")
  private @Nullable Integer port;

  @Override
  public Integer call() throws IOException {
    if (name != null && index == null && host == null && port == null) {
      System.out.print(BlockStoreCreator.createClient(
          folder,
          OptionValues.parseOption("--client", name, ClientId::parse),
          BlockStoreFile.checkRole(role)));
    } else if (name == null && index != null && host != null && port != null) {
      System.out.print(BlockStoreCreator.createServer(
          folder,
          new ServerId(OptionValues.requireInRange(
              "--server", index, 0, CodeParameters.MAX_M + 2 * CodeParameters.MAX_F - 1)),
          new Address(
              Address.parseHost(host), OptionValues.requireInRange("--port", port, 1, 65_535))));
    } else {
      throw new ConfigException(
          "give --client for a client, or --server, --host and --port for a server");
    }
    System.err.println("Put that entry in blocks.yaml, and copy the file to " + folder
        + " and to every " + (name != null ? "server" : "other server and client")
        + ". Then restart those, one server at a time.");
    return 0;
  }
}
