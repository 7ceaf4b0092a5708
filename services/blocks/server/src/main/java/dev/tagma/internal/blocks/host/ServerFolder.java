package dev.tagma.internal.blocks.host;

import dev.tagma.Caller;
import dev.tagma.internal.blocks.config.StoreConfig;
import dev.tagma.internal.blocks.config.StoreFile;
import dev.tagma.internal.blocks.server.BlockServer;
import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ServerId;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.yaml.Section;
import dev.tagma.internal.yaml.YamlFile;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;

/**
 * A server's folder: {@code server.yaml}, a copy of {@code blocks.yaml}, its keys and its data.
 *
 * @param listen where it listens, which need not be where clients look for it
 */
public record ServerFolder(
    Path path, StoreConfig config, ServerId id, Address listen, int stagedPerClient) {
  public static final String FILE = "server.yaml";

  private static final int FORMAT = 1;
  private static final int DEFAULT_STAGED = 8_192;
  private static final int MIN_STAGED = 256;
  private static final int MAX_STAGED = 1 << 24;

  public static Path in(Path store, int index) {
    return store.resolve("server-" + index);
  }

  public static Path data(Path path) {
    return path.resolve("data");
  }

  public static ServerFolder read(Path path) {
    YamlFile.requireIn(path.resolve(FILE), "a block server's", "blocks init", "server-0");
    Section file =
        YamlFile.read(path.resolve(FILE), FORMAT, "id", "listen", "staged-writes-per-client");
    StoreConfig config = StoreFile.read(path);
    int index = file.get("id").integer(0, config.shape().servers() - 1);
    Address listed = config.servers().get(index).address();
    return new ServerFolder(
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
   * Fills an empty folder with its settings and keys, and returns its entry for the store's file.
   */
  static StoreConfig.Server create(Path path, ServerId id, Address address) throws IOException {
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
    return new StoreConfig.Server(
        address, keys.generateTls(id + " of a block store"), AgreementKey.generate(keys));
  }

  BlockServer.Rules rules() {
    Map<ClientId, Caller.Role> roles = new HashMap<>();
    config.clients().forEach((name, client) -> roles.put(name, client.role()));
    return new BlockServer.Rules(config.shape(), config.catalogue(), roles, stagedPerClient);
  }
}
