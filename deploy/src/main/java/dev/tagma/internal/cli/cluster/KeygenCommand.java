package dev.tagma.internal.cli.cluster;

import static dev.tagma.internal.error.ConfigException.require;

import dev.tagma.internal.cli.option.OptionValues;
import dev.tagma.internal.client.ClientFolder;
import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.server.folder.ReplicaFolder;
import dev.tagma.internal.server.setup.Keygen;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Optional;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/**
 * The {@code tagma keygen} command, which makes the keys of a replica or a client on its own host,
 * and prints its public-key file.
 */
@Command(
    name = "keygen",
    description =
        "Makes a replica's or a client's keys in its own folder, and prints its public-key file.")
public final class KeygenCommand implements Callable<Integer> {
  @Parameters(
      paramLabel = "FOLDER",
      description = "A new folder, or that of a replica or client which is to have new keys.")
  private Path folder = Path.of("");

  @Option(
      names = "--replica",
      paramLabel = "I",
      description = "Makes a folder for the replica with this id.")
  private @Nullable Integer replica;

  @Option(
      names = "--client",
      paramLabel = "NAME",
      description = "Makes a folder for the client with this name.")
  private @Nullable String client;

  @Option(
      names = "--host",
      paramLabel = "HOST",
      description = "Where the others reach the replica, if that is new.")
  private @Nullable String host;

  @Option(names = "--port", paramLabel = "N", description = "The replica's port on that host.")
  private @Nullable Integer port;

  @Option(
      names = "--counter",
      paramLabel = "FOLDER|nonsecure",
      description =
          "The replica's new trusted counter, from 'tagma enrol' (default: the one that it has, or else nonsecure, which a new replica of minbft or minzyzzyva may have only with --usig nonsecure).")
  private @Nullable String counter;

  @Option(
      names = "--socket",
      paramLabel = "PATH",
      description = "Where the trusted counter listens, if not in its folder.")
  private @Nullable Path socket;

  @Override
  public Integer call() throws IOException {
    boolean isReplica = ReplicaFolder.isAt(folder);
    boolean isClient = Files.exists(folder.resolve(ClientFolder.FILE));
    require(
        (isReplica || replica != null) != (isClient || client != null),
        "give either --replica I or --client NAME, or the folder of one of the two");
    require(
        isReplica
            || isClient
            || !Files.exists(folder)
            || (Files.isDirectory(folder) && !new KeyFolder(folder).exists()),
        folder + " holds something else; choose another folder");
    System.out.print(isClient || client != null ? forClient(isClient) : forReplica(isReplica));
    return 0;
  }

  private String forClient(boolean exists) throws IOException {
    require(
        host == null && port == null && counter == null && socket == null,
        "a client has no address and no counter");
    ClientId id = client == null ? ClientFolder.readId(folder) : ClientId.parse(client);
    require(
        !exists || ClientFolder.readId(folder).equals(id), folder + " is not the folder of " + id);
    return Keygen.client(folder, id).text();
  }

  private String forReplica(boolean exists) throws IOException {
    ReplicaId id = replica == null
        ? ReplicaFolder.readId(folder)
        : new ReplicaId(OptionValues.requireInRange("--replica", replica, 0, Limits.REPLICAS - 1));
    require(
        !exists || ReplicaFolder.readId(folder).equals(id), folder + " is not the folder of " + id);
    require((host == null) == (port == null), "--host and --port go together");
    Optional<Address> address = host == null || port == null
        ? Optional.empty()
        : Optional.of(new Address(
            Address.parseHost(host), OptionValues.requireInRange("--port", port, 1, 65_535)));
    return Keygen.replica(folder, id, address, chooseCounter());
  }

  /**
   * Returns the counter that {@code --counter} names. Without that option, a replica that already
   * has keys keeps its counter, and a new replica gets a nonsecure one.
   */
  private Keygen.CounterChoice chooseCounter() {
    if (counter != null && !counter.equalsIgnoreCase("nonsecure")) {
      return new Keygen.EnrolledCounter(Path.of(counter), Optional.ofNullable(socket));
    }
    require(socket == null, "--socket is for a counter from 'tagma enrol'");
    return counter == null && new KeyFolder(folder).exists()
        ? new Keygen.CurrentCounter()
        : new Keygen.NonsecureCounter();
  }
}
