package dev.tagma.internal.blocks.config;

import static java.util.Objects.requireNonNull;

import dev.tagma.Caller;
import dev.tagma.internal.client.ClientFolder;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.yaml.YamlFile;
import dev.tagma.internal.yaml.YamlSection;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;

/**
 * The folder of a block store's client, which holds {@code client.yaml}, a copy of
 * {@code blocks.yaml}, and the client's TLS key.
 *
 * @param timeout how long the read or the write of one block may take
 */
public record BlockClientFolder(Path path, BlockStoreConfig config, ClientId id, Duration timeout) {
  private static final int FORMAT = 1;
  private static final int DEFAULT_TIMEOUT_SECONDS = 30;

  public static BlockClientFolder read(Path path) {
    for (String file : List.of(ClientFolder.FILE, BlockStoreFile.NAME)) {
      ConfigException.require(
          Files.exists(path.resolve(file)),
          "%s is not the folder of a block store's client: it has no %s. 'tagma blocks init DIR' makes one as DIR/client"
              .formatted(path, file));
    }
    YamlSection file =
        YamlFile.read(path.resolve(ClientFolder.FILE), FORMAT, "name", "timeout-seconds");
    BlockStoreConfig config = BlockStoreFile.read(path);
    ClientId id = file.get("name").as(ClientId::parse);
    if (!config.clients().containsKey(id)) {
      throw file.get("name").error(BlockStoreFile.NAME + " lists no " + id);
    }
    int seconds = file.find("timeout-seconds")
        .map(setting -> setting.integer(1, ClientFolder.MAX_TIMEOUT_SECONDS))
        .orElse(DEFAULT_TIMEOUT_SECONDS);
    return new BlockClientFolder(path, config, id, Duration.ofSeconds(seconds));
  }

  /**
   * Writes {@code client.yaml} and a new key into an empty folder, and returns the client's entry
   * for {@code blocks.yaml}. The caller must add the copy of {@code blocks.yaml}.
   */
  public static BlockStoreConfig.ClientEntry create(Path path, ClientId id, Caller.Role role)
      throws IOException {
    Files.writeString(
        path.resolve(ClientFolder.FILE), """
        # A client of a Tagma block store. Whoever can read keys/ can act as it.
        format: %s
        # Its name in blocks.yaml.
        name: "%s"
        # How long the read or the write of a block waits for enough servers.
        # timeout-seconds: %s
        """.formatted(FORMAT, id.name(), DEFAULT_TIMEOUT_SECONDS));
    return new BlockStoreConfig.ClientEntry(
        role, new KeyFolder(path).generateTls(id + " of a block store"));
  }

  public Caller.Role role() {
    return requireNonNull(config.clients().get(id)).role();
  }

  public BlockClientFolder withTimeout(Duration other) {
    return new BlockClientFolder(path, config, id, ClientFolder.checkTimeout(other));
  }
}
