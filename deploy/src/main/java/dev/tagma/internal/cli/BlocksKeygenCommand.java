package dev.tagma.internal.cli;

import dev.tagma.Caller;
import dev.tagma.internal.blocks.Shape;
import dev.tagma.internal.blocks.host.StoreCreator;
import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ServerId;
import java.io.IOException;
import java.nio.file.Path;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.ArgGroup;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(
    name = "keygen",
    description =
        "Makes the folder and keys of a new client, or of a server that replaces one, and prints its entry for blocks.yaml.")
final class BlocksKeygenCommand implements Callable<Integer> {
  @Parameters(paramLabel = "FOLDER", description = "The folder to make.")
  private Path folder = Path.of("");

  @ArgGroup(multiplicity = "1")
  private Member member = new Member();

  static final class Member {
    @ArgGroup(exclusive = false)
    private @Nullable NewClient client;

    @ArgGroup(exclusive = false)
    private NewServer server = new NewServer();
  }

  static final class NewClient {
    @Option(
        names = "--name",
        paramLabel = "NAME",
        required = true,
        description = "The client's name.")
    private String name = "";

    @Option(
        names = "--role",
        paramLabel = "ROLE",
        description = "read-only, read-write or admin (default: read-write).")
    private Caller.Role role = Caller.Role.READ_WRITE;
  }

  static final class NewServer {
    @Option(
        names = "--server",
        paramLabel = "I",
        required = true,
        description = "The id of the server that is replaced.")
    private int index;

    @Option(
        names = "--host",
        paramLabel = "HOST",
        required = true,
        description = "The new server's host.")
    private String host = "";

    @Option(names = "--port", paramLabel = "N", required = true, description = "Its port.")
    private int port;
  }

  @Override
  public Integer call() throws IOException {
    NewClient client = member.client;
    NewServer server = member.server;
    System.out.print(
        client != null
            ? StoreCreator.createClient(
                folder, Main.parse("--name", client.name, ClientId::parse), client.role)
            : StoreCreator.createServer(
                folder,
                new ServerId(
                    Main.inRange("--server", server.index, 0, Shape.MAX_M + 2 * Shape.MAX_F - 1)),
                new Address(
                    Address.parseHost(server.host),
                    Main.inRange("--port", server.port, 1, 65_535))));
    System.err.println("Put that entry in blocks.yaml, and copy the file to " + folder
        + " and to every " + (client != null ? "server" : "other server and client")
        + ". Then restart those, one server at a time.");
    return 0;
  }
}
