package dev.tagma.internal.blocks.host;

import dev.tagma.Caller;
import dev.tagma.internal.blocks.Catalogue;
import dev.tagma.internal.blocks.Shape;
import dev.tagma.internal.blocks.config.BlockClientFolder;
import dev.tagma.internal.blocks.config.StoreConfig;
import dev.tagma.internal.blocks.config.StoreFile;
import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ServerId;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.util.Folders;
import dev.tagma.internal.yaml.ConfigException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/** Makes the folders of a new store, or of one new member. It never writes over any. */
public final class StoreCreator {
  private static final ClientId CLIENT = new ClientId("client");

  private final List<Path> created = new ArrayList<>();

  private interface Step<T> {
    T run(StoreCreator creator) throws IOException;
  }

  private StoreCreator() {}

  /** Makes a store with one client, who is an admin, or else changes nothing. */
  public static StoreConfig create(
      Path folder, Shape shape, Map<String, Long> volumes, List<Address> addresses)
      throws IOException {
    ConfigException.require(
        !Files.exists(folder) || Files.isDirectory(folder),
        folder + " is a file; choose a folder for the store");
    for (Path entry : Files.exists(folder) ? Folders.list(folder) : List.<Path>of()) {
      ConfigException.require(
          !String.valueOf(entry.getFileName()).matches("blocks\\.yaml|client|server-[0-9]+"),
          entry + " already exists, and a store is never written over; choose another folder");
    }
    return allOrNothing(
        creator -> creator.write(folder.toAbsolutePath(), shape, volumes, addresses));
  }

  /** Makes a client's folder, and returns its entry for {@code blocks.yaml}. */
  public static String createClient(Path folder, ClientId id, Caller.Role role) throws IOException {
    return allOrNothing(
        creator -> StoreFile.entry(id, BlockClientFolder.create(creator.claim(folder), id, role)));
  }

  /** Makes the folder of a server that is to replace one, and returns its entry. */
  public static String createServer(Path folder, ServerId id, Address address) throws IOException {
    return allOrNothing(creator ->
        StoreFile.entry(id.index(), ServerFolder.create(creator.claim(folder), id, address)));
  }

  private static <T> T allOrNothing(Step<T> step) throws IOException {
    StoreCreator creator = new StoreCreator();
    try {
      T result = step.run(creator);
      for (Path path : creator.created) {
        Folders.syncTree(path);
        Folders.syncAbove(path);
      }
      return result;
    } catch (IOException | RuntimeException e) {
      for (Path path : creator.created) {
        Folders.delete(path);
      }
      throw e;
    }
  }

  private StoreConfig write(
      Path folder, Shape shape, Map<String, Long> volumes, List<Address> addresses)
      throws IOException {
    List<StoreConfig.Server> servers = new ArrayList<>();
    for (int index : shape.everyServer()) {
      servers.add(ServerFolder.create(
          claim(ServerFolder.in(folder, index)), new ServerId(index), addresses.get(index)));
    }
    StoreConfig config = new StoreConfig(
        KeyFolder.random(StoreConfig.ID_BYTES),
        shape,
        new Catalogue(volumes, shape.blockBytes()),
        servers,
        Map.of(
            CLIENT,
            BlockClientFolder.create(
                claim(folder.resolve(CLIENT.name())), CLIENT, Caller.Role.ADMIN)));
    for (Path member : created) {
      StoreFile.write(member, config);
    }
    for (int index : shape.everyServer()) {
      new OpenShelf(ServerFolder.read(ServerFolder.in(folder, index)), true).close();
    }
    StoreFile.write(folder, config);
    return config;
  }

  private Path claim(Path member) throws IOException {
    ConfigException.require(
        !Files.exists(member),
        member + " already exists, and keys are never written over; choose another folder");
    Files.createDirectories(member.toAbsolutePath().resolveSibling(""));
    created.add(Files.createDirectory(member));
    return member;
  }
}
