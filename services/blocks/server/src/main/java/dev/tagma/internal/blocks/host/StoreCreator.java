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
import dev.tagma.internal.yaml.NewFolders;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/** Makes the folders of a new store, or of one new member. It never writes over any. */
public final class StoreCreator {
  private static final ClientId CLIENT = new ClientId("client");

  private StoreCreator() {}

  /** Makes a store with one client, who is an admin, or else changes nothing. */
  public static StoreConfig create(
      Path folder, Shape shape, Map<String, Long> volumes, List<Address> addresses)
      throws IOException {
    NewFolders.refuseOccupied(folder, "blocks\\.yaml|client|server-[0-9]+", "a store");
    return NewFolders.allOrNothing(
        folders -> write(folders, folder.toAbsolutePath(), shape, volumes, addresses));
  }

  /** Makes a client's folder, and returns its entry for {@code blocks.yaml}. */
  public static String createClient(Path folder, ClientId id, Caller.Role role) throws IOException {
    return NewFolders.allOrNothing(
        folders -> StoreFile.entry(id, BlockClientFolder.create(folders.claim(folder), id, role)));
  }

  /** Makes the folder of a server that is to replace one, and returns its entry. */
  public static String createServer(Path folder, ServerId id, Address address) throws IOException {
    return NewFolders.allOrNothing(folders ->
        StoreFile.entry(id.index(), ServerFolder.create(folders.claim(folder), id, address)));
  }

  private static StoreConfig write(
      NewFolders folders,
      Path folder,
      Shape shape,
      Map<String, Long> volumes,
      List<Address> addresses)
      throws IOException {
    List<StoreConfig.Server> servers = new ArrayList<>();
    for (int index : shape.everyServer()) {
      servers.add(ServerFolder.create(
          folders.claim(ServerFolder.in(folder, index)),
          new ServerId(index),
          addresses.get(index)));
    }
    StoreConfig config = new StoreConfig(
        KeyFolder.random(StoreConfig.ID_BYTES),
        shape,
        new Catalogue(volumes, shape.blockBytes()),
        servers,
        Map.of(
            CLIENT,
            BlockClientFolder.create(
                folders.claim(folder.resolve(CLIENT.name())), CLIENT, Caller.Role.ADMIN)));
    for (Path member : folders.claimed()) {
      StoreFile.write(member, config);
    }
    for (int index : shape.everyServer()) {
      new OpenShelf(ServerFolder.read(ServerFolder.in(folder, index)), true).close();
    }
    StoreFile.write(folder, config);
    folders.adopt(folder.resolve(StoreFile.NAME));
    return config;
  }
}
