package dev.tagma.internal.blocks.host;

import dev.tagma.Caller;
import dev.tagma.internal.blocks.config.BlockStoreConfig;
import dev.tagma.internal.blocks.config.BlockStoreFile;
import dev.tagma.internal.blocks.server.BlockServer;
import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ServerId;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.yaml.YamlFile;
import dev.tagma.internal.yaml.YamlSection;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;

/**
 * The folder of a block server, which holds {@code server.yaml}, a copy of {@code blocks.yaml}, and
 * the server's keys and data.
 *
 * @param listen the address to listen on, which may differ from the address that clients connect to
 * @param stagedPerClient how many staged writes one client may have at this server before its new
 *     writes are refused. Its write-backs and rewrites may go up to twice that
 */
public record BlockServerFolder(
    Path path, BlockStoreConfig config, ServerId id, Address listen, int stagedPerClient) {
  public static final String FILE = "server.yaml";

  private static final int FORMAT = 1;
  private static final int DEFAULT_STAGED = 8_192;
  private static final int MIN_STAGED = 256;
  private static final int MAX_STAGED = 1 << 24;

  /** Returns the path of a server's folder within a store's folder. */
  public static Path in(Path store, int index) {
    return store.resolve("server-" + index);
  }

  /** Returns the path of the data folder within a server's folder. */
  public static Path data(Path path) {
    return path.resolve("data");
  }

  public static BlockServerFolder read(Path path) {
    YamlFile.requireExists(path.resolve(FILE), "a block server's", "blocks init", "server-0");
    YamlSection file =
        YamlFile.read(path.resolve(FILE), FORMAT, "id", "listen", "staged-writes-per-client");
    BlockStoreConfig config = BlockStoreFile.read(path);
    int index = file.get("id").integer(0, config.codeParams().servers() - 1);
    Address listed = config.servers().get(index).address();
    return new BlockServerFolder(
        path,
        config,
        new ServerId(index),
        new Address(
            file.find("listen").map(host -> host.as(Address::parseHost)).orElse(listed.host()),
            listed.port()),
        file.find("staged-writes-per-client")
            .map(limit -> limit.integer(MIN_STAGED, MAX_STAGED))
            .orElse(DEFAULT_STAGED));
  }

  /**
   * Writes {@code server.yaml} and new keys into an empty folder, and returns the server's entry
   * for {@code blocks.yaml}.
   */
  static BlockStoreConfig.ServerEntry create(Path path, ServerId id, Address address)
      throws IOException {
    Files.writeString(path.resolve(FILE), """
        # A server of a Tagma block store. Whoever can read keys/ can act as it.
        format: %s
        # Its id in blocks.yaml.
        id: %s
        # The address to listen on, if that is not its host in blocks.yaml.
        # listen: "0.0.0.0"
        # How many unfinished writes one client may have here. Each takes a fragment's space.
        # staged-writes-per-client: %s
        """.formatted(FORMAT, id.index(), DEFAULT_STAGED));
    KeyFolder keys = new KeyFolder(path);
    return new BlockStoreConfig.ServerEntry(
        address, keys.generateTls(id + " of a block store"), AgreementKey.generate(keys));
  }

  BlockServer.Settings settings() {
    Map<ClientId, Caller.Role> roles = new HashMap<>();
    config.clients().forEach((name, client) -> roles.put(name, client.role()));
    return new BlockServer.Settings(
        config.codeParams(), config.catalogue(), roles, stagedPerClient);
  }
}
