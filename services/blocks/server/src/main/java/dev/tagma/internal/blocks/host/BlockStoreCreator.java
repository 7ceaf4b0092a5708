package dev.tagma.internal.blocks.host;

import dev.tagma.Caller;
import dev.tagma.internal.blocks.VolumeCatalogue;
import dev.tagma.internal.blocks.coding.CodeParameters;
import dev.tagma.internal.blocks.config.BlockClientFolder;
import dev.tagma.internal.blocks.config.BlockStoreConfig;
import dev.tagma.internal.blocks.config.BlockStoreFile;
import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ServerId;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.folder.FolderTransaction;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/**
 * The creator of the folders of a new block store, or of one new server or client. It never
 * overwrites an existing folder.
 */
public final class BlockStoreCreator {
  private static final ClientId CLIENT = new ClientId("client");

  private BlockStoreCreator() {}

  /**
   * Creates a store's server folders, and the folder of one client with the admin role. If that
   * fails, nothing is left behind.
   */
  public static BlockStoreConfig create(
      Path folder, CodeParameters codeParams, Map<String, Long> volumes, List<Address> addresses)
      throws IOException {
    FolderTransaction.refuseOccupied(folder, "blocks\\.yaml|client|server-[0-9]+", "a store");
    return FolderTransaction.allOrNothing(
        folders -> write(folders, folder.toAbsolutePath(), codeParams, volumes, addresses));
  }

  /** Makes a client's folder, and returns its entry for {@code blocks.yaml}. */
  public static String createClient(Path folder, ClientId id, Caller.Role role) throws IOException {
    return FolderTransaction.allOrNothing(folders -> BlockStoreFile.entry(
        id, BlockClientFolder.create(folders.createMemberFolder(folder), id, role)));
  }

  /**
   * Makes the folder of a server that is to replace the server with the same id, and returns its
   * entry for {@code blocks.yaml}.
   */
  public static String createServer(Path folder, ServerId id, Address address) throws IOException {
    return FolderTransaction.allOrNothing(folders -> BlockStoreFile.entry(
        id.index(), BlockServerFolder.create(folders.createMemberFolder(folder), id, address)));
  }

  private static BlockStoreConfig write(
      FolderTransaction folders,
      Path folder,
      CodeParameters codeParams,
      Map<String, Long> volumes,
      List<Address> addresses)
      throws IOException {
    List<BlockStoreConfig.ServerEntry> servers = new ArrayList<>();
    for (int index : codeParams.everyServer()) {
      servers.add(BlockServerFolder.create(
          folders.createMemberFolder(BlockServerFolder.in(folder, index)),
          new ServerId(index),
          addresses.get(index)));
    }
    BlockStoreConfig config = new BlockStoreConfig(
        KeyFolder.random(BlockStoreConfig.ID_BYTES),
        codeParams,
        new VolumeCatalogue(volumes, codeParams.blockBytes()),
        servers,
        Map.of(
            CLIENT,
            BlockClientFolder.create(
                folders.createMemberFolder(folder.resolve(CLIENT.name())),
                CLIENT,
                Caller.Role.ADMIN)));
    for (Path member : folders.memberFolders()) {
      BlockStoreFile.write(member, config);
    }
    // Create each server's storage now. A server that starts without any takes its data to be lost.
    for (int index : codeParams.everyServer()) {
      new BlockServerData(BlockServerFolder.read(BlockServerFolder.in(folder, index)), true)
          .close();
    }
    BlockStoreFile.write(folder, config);
    folders.track(folder.resolve(BlockStoreFile.NAME));
    return config;
  }
}
