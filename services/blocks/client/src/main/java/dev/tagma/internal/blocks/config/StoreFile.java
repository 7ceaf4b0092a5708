package dev.tagma.internal.blocks.config;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.tagma.Caller;
import dev.tagma.internal.blocks.Catalogue;
import dev.tagma.internal.blocks.Shape;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ClusterFile;
import dev.tagma.internal.util.Folders;
import dev.tagma.internal.yaml.ConfigException;
import dev.tagma.internal.yaml.Section;
import dev.tagma.internal.yaml.Setting;
import dev.tagma.internal.yaml.Sizes;
import dev.tagma.internal.yaml.Spelling;
import dev.tagma.internal.yaml.YamlFile;
import java.io.IOException;
import java.nio.file.Path;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;

/** Reads and writes {@code blocks.yaml}. */
public final class StoreFile {
  public static final String NAME = "blocks.yaml";

  private static final int FORMAT = 1;
  private static final int MIN_BLOCK_BYTES = 4096;
  private static final int SECTOR_BYTES = 512;
  private static final long MAX_VOLUME_BYTES = 1L << 50;
  private static final int MAX_VOLUMES = 1024;
  private static final int MAX_CLIENTS = 256;

  private StoreFile() {}

  public static StoreConfig read(Path folder) {
    Section file = YamlFile.read(
        folder.resolve(NAME),
        FORMAT,
        "store",
        "f",
        "m",
        "block-size",
        "volumes",
        "servers",
        "clients");
    int f = file.get("f").integer(1, Shape.MAX_F);
    Shape shape = new Shape(
        f,
        file.get("m").integer(f + 1, Shape.MAX_M),
        file.get("block-size").as(StoreFile::parseBlockSize));
    Set<Object> taken = new HashSet<>();
    return new StoreConfig(
        file.get("store").hex(StoreConfig.ID_BYTES),
        shape,
        new Catalogue(volumes(file.get("volumes"), taken), shape.blockBytes()),
        servers(file.get("servers"), shape, taken),
        clients(file.get("clients"), taken));
  }

  public static int parseBlockSize(String typed) {
    long bytes = Sizes.parse(typed, MIN_BLOCK_BYTES, Shape.MAX_BLOCK_BYTES);
    ConfigException.require(Long.bitCount(bytes) == 1, "a block's size must be a power of two");
    return (int) bytes;
  }

  public static long parseVolumeSize(String typed) {
    long bytes = Sizes.parse(typed, SECTOR_BYTES, MAX_VOLUME_BYTES);
    ConfigException.require(
        bytes % SECTOR_BYTES == 0, "a volume's size must be a multiple of " + SECTOR_BYTES);
    return bytes;
  }

  /** Volumes are named by the same rule as clients. */
  public static String parseVolumeName(String typed) {
    return ClientId.parse(typed).name();
  }

  private static Map<String, Long> volumes(Setting list, Set<Object> taken) {
    Map<String, Long> volumes = new LinkedHashMap<>();
    for (Setting item : list.items(MAX_VOLUMES)) {
      Section entry = item.section("name", "size");
      String name = entry.get("name").as(StoreFile::parseVolumeName);
      entry.get("name").claim(name, taken);
      volumes.put(name, entry.get("size").as(StoreFile::parseVolumeSize));
    }
    return volumes;
  }

  private static List<StoreConfig.Server> servers(Setting list, Shape shape, Set<Object> taken) {
    Map<Integer, StoreConfig.Server> servers = new TreeMap<>();
    for (Setting item : list.items()) {
      Section entry = item.section("id", "host", "port", "tls-key", "agreement-key");
      int id = entry.get("id").integer(0, shape.servers() - 1);
      StoreConfig.Server server = new StoreConfig.Server(
          ClusterFile.address(entry),
          entry.get("tls-key").digest(),
          entry.get("agreement-key").hex(StoreConfig.AGREEMENT_BYTES));
      entry.get("id").claim(id, taken);
      entry.get("port").claim(server.address(), taken);
      entry.get("tls-key").claim(server.tls(), taken);
      entry.get("agreement-key").claim(server.agreement(), taken);
      servers.put(id, server);
    }
    if (servers.size() != shape.servers()) {
      throw list.error(
          "f and m call for " + shape.servers() + " servers, and it lists " + servers.size());
    }
    return List.copyOf(servers.values());
  }

  private static Map<ClientId, StoreConfig.Client> clients(Setting list, Set<Object> taken) {
    Map<ClientId, StoreConfig.Client> clients = new LinkedHashMap<>();
    for (Setting item : list.items(MAX_CLIENTS)) {
      Section entry = item.section("name", "role", "tls-key");
      ClientId id = entry.get("name").as(ClientId::parse);
      StoreConfig.Client client = new StoreConfig.Client(
          entry.get("role").choice(Caller.Role.class), entry.get("tls-key").digest());
      entry.get("name").claim(id, taken);
      entry.get("tls-key").claim(client.tls(), taken);
      clients.put(id, client);
    }
    return clients;
  }

  public static void write(Path folder, StoreConfig config) throws IOException {
    StringBuilder text = new StringBuilder("""
        # A Tagma block store. This file is public. Every server and client has a copy, and reads
        # it when it starts.
        format: %s
        %s
        # These three can never change. There are m + 2f servers, of which f may be faulty at once,
        # and each keeps 1/m of a block.
        f: %s
        m: %s
        block-size: %s

        # Volumes may be added, and made larger. The first is NBD's default export.
        volumes:
        """.formatted(
            FORMAT,
            Setting.hexLine("store", config.id()),
            config.shape().f(),
            config.shape().m(),
            Sizes.format(config.shape().blockBytes())));
    config
        .catalogue()
        .sizes()
        .forEach((name, size) ->
            text.append("  - name: \"%s\"\n    size: %s\n".formatted(name, Sizes.format(size))));
    text.append("\nservers:\n");
    config
        .shape()
        .everyServer()
        .forEach(index -> text.append(entry(index, config.servers().get(index))));
    text.append(
        "\n# Roles: read-only, read-write or admin. Only an admin can end a server's rebuild.\nclients:\n");
    config.clients().forEach((id, client) -> text.append(entry(id, client)));
    Folders.replace(folder.resolve(NAME), text.toString().getBytes(UTF_8));
  }

  /** Returns the lines that list a server. */
  public static String entry(int index, StoreConfig.Server server) {
    return "  - id: " + index + "\n"
        + (ClusterFile.lines(server.address())
                + Setting.hexLine("tls-key", server.tls().toBytes())
                + Setting.hexLine("agreement-key", server.agreement()))
            .indent(4);
  }

  /** Returns the lines that list a client. */
  public static String entry(ClientId id, StoreConfig.Client client) {
    return "  - name: \"%s\"\n    role: %s\n    %s"
        .formatted(
            id.name(),
            Spelling.of(client.role()),
            Setting.hexLine("tls-key", client.tls().toBytes()));
  }
}
