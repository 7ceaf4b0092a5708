package dev.tagma.internal.blocks.config;

import static java.util.Objects.requireNonNull;

import dev.tagma.Caller;
import dev.tagma.internal.client.ClientFolder;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.yaml.ConfigException;
import dev.tagma.internal.yaml.Section;
import dev.tagma.internal.yaml.YamlFile;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;

/** A client's folder: {@code client.yaml}, a copy of {@code blocks.yaml}, and its key. */
public record BlockClientFolder(Path path, StoreConfig config, ClientId id, Duration timeout) {
  private static final int FORMAT = 1;
  private static final int DEFAULT_TIMEOUT_SECONDS = 30;

  public static BlockClientFolder read(Path path) {
    for (String file : List.of(ClientFolder.FILE, StoreFile.NAME)) {
      ConfigException.require(
          Files.exists(path.resolve(file)),
          "%s is not the folder of a block store's client: it has no %s. 'tagma blocks init DIR' makes one as DIR/client"
              .formatted(path, file));
    }
    Section file =
        YamlFile.read(path.resolve(ClientFolder.FILE), FORMAT, "name", "timeout-seconds");
    StoreConfig config = StoreFile.read(path);
    ClientId id = file.get("name").as(ClientId::parse);
    if (!config.clients().containsKey(id)) {
      throw file.get("name").error(StoreFile.NAME + " lists no " + id);
    }
    int seconds = file.find("timeout-seconds")
        .map(setting -> setting.integer(1, ClientFolder.MAX_TIMEOUT_SECONDS))
        .orElse(DEFAULT_TIMEOUT_SECONDS);
    return new BlockClientFolder(path, config, id, Duration.ofSeconds(seconds));
  }

  /** Fills an empty folder with all but {@code blocks.yaml}, and returns its entry for that. */
  public static StoreConfig.Client create(Path path, ClientId id, Caller.Role role)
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
    return new StoreConfig.Client(role, new KeyFolder(path).generateTls(id + " of a block store"));
  }

  public Caller.Role role() {
    return requireNonNull(config.clients().get(id)).role();
  }

  public BlockClientFolder withTimeout(Duration other) {
    return new BlockClientFolder(path, config, id, ClientFolder.checkTimeout(other));
  }
}
