package dev.tagma.internal.blocks.config;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.tagma.Caller;
import dev.tagma.internal.blocks.VolumeCatalogue;
import dev.tagma.internal.blocks.coding.CodeParameters;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ClusterFile;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.folder.Folders;
import dev.tagma.internal.yaml.ByteSizes;
import dev.tagma.internal.yaml.EnumNames;
import dev.tagma.internal.yaml.YamlFile;
import dev.tagma.internal.yaml.YamlSection;
import dev.tagma.internal.yaml.YamlSetting;
import java.io.IOException;
import java.nio.file.Path;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;

/** The reader and writer of {@code blocks.yaml}. */
public final class BlockStoreFile {
  public static final String NAME = "blocks.yaml";

  private static final int FORMAT = 1;
  private static final int MIN_BLOCK_BYTES = 4096;
  private static final int SECTOR_BYTES = 512;
  private static final long MAX_VOLUME_BYTES = 1L << 50;
  private static final int MAX_VOLUMES = 1024;
  private static final int MAX_CLIENTS = 256;

  private BlockStoreFile() {}

  public static BlockStoreConfig read(Path folder) {
    YamlSection file = YamlFile.read(
        folder.resolve(NAME),
        FORMAT,
        "store",
        "f",
        "m",
        "block-size",
        "volumes",
        "servers",
        "clients");
    int f = file.get("f").integer(1, CodeParameters.MAX_F);
    CodeParameters codeParams = new CodeParameters(
        f,
        file.get("m").integer(f + 1, CodeParameters.MAX_M),
        file.get("block-size").as(BlockStoreFile::parseBlockSize));
    Set<Object> usedValues = new HashSet<>();
    return new BlockStoreConfig(
        file.get("store").hex(BlockStoreConfig.ID_BYTES),
        codeParams,
        new VolumeCatalogue(volumes(file.get("volumes"), usedValues), codeParams.blockBytes()),
        servers(file.get("servers"), codeParams, usedValues),
        clients(file.get("clients"), usedValues));
  }

  public static int parseBlockSize(String typed) {
    long bytes = ByteSizes.parse(typed, MIN_BLOCK_BYTES, CodeParameters.MAX_BLOCK_BYTES);
    ConfigException.require(Long.bitCount(bytes) == 1, "a block's size must be a power of two");
    return (int) bytes;
  }

  public static long parseVolumeSize(String typed) {
    long bytes = ByteSizes.parse(typed, SECTOR_BYTES, MAX_VOLUME_BYTES);
    ConfigException.require(
        bytes % SECTOR_BYTES == 0, "a volume's size must be a multiple of " + SECTOR_BYTES);
    return bytes;
  }

  /** Parses a volume's name, which follows the same rules as a client's name. */
  public static String parseVolumeName(String typed) {
    return ClientId.parse(typed).name();
  }

  private static Map<String, Long> volumes(YamlSetting list, Set<Object> usedValues) {
    Map<String, Long> volumes = new LinkedHashMap<>();
    for (YamlSetting item : list.items(MAX_VOLUMES)) {
      YamlSection entry = item.section("name", "size");
      String name = entry.get("name").as(BlockStoreFile::parseVolumeName);
      entry.get("name").requireUnique(name, usedValues);
      volumes.put(name, entry.get("size").as(BlockStoreFile::parseVolumeSize));
    }
    return volumes;
  }

  private static List<BlockStoreConfig.ServerEntry> servers(
      YamlSetting list, CodeParameters codeParams, Set<Object> usedValues) {
    Map<Integer, BlockStoreConfig.ServerEntry> servers = new TreeMap<>();
    for (YamlSetting item : list.items()) {
      YamlSection entry = item.section("id", "host", "port", "tls-key", "agreement-key");
      int id = entry.get("id").integer(0, codeParams.servers() - 1);
      BlockStoreConfig.ServerEntry server = new BlockStoreConfig.ServerEntry(
          ClusterFile.readAddress(entry),
          entry.get("tls-key").digest(),
          entry.get("agreement-key").hex(BlockStoreConfig.AGREEMENT_BYTES));
      entry.get("id").requireUnique(id, usedValues);
      entry.get("port").requireUnique(server.address(), usedValues);
      entry.get("tls-key").requireUnique(server.tls(), usedValues);
      entry.get("agreement-key").requireUnique(server.agreementKey(), usedValues);
      servers.put(id, server);
    }
    if (servers.size() != codeParams.servers()) {
      throw list.error(
          "f and m call for " + codeParams.servers() + " servers, and it lists " + servers.size());
    }
    return List.copyOf(servers.values());
  }

  private static Map<ClientId, BlockStoreConfig.ClientEntry> clients(
      YamlSetting list, Set<Object> usedValues) {
    Map<ClientId, BlockStoreConfig.ClientEntry> clients = new LinkedHashMap<>();
    for (YamlSetting item : list.items(MAX_CLIENTS)) {
      YamlSection entry = item.section("name", "role", "tls-key");
      ClientId id = entry.get("name").as(ClientId::parse);
      BlockStoreConfig.ClientEntry client = new BlockStoreConfig.ClientEntry(
          entry.get("role").as(text -> checkRole(EnumNames.choose(Caller.Role.class, text))),
          entry.get("tls-key").digest());
      entry.get("name").requireUnique(id, usedValues);
      entry.get("tls-key").requireUnique(client.tls(), usedValues);
      clients.put(id, client);
    }
    return clients;
  }

  public static void write(Path folder, BlockStoreConfig config) throws IOException {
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
            YamlSetting.hexLine("store", config.id()),
            config.codeParams().f(),
            config.codeParams().m(),
            ByteSizes.format(config.codeParams().blockBytes())));
    config
        .catalogue()
        .sizes()
        .forEach((name, size) -> text.append(
            "  - name: \"%s\"\n    size: %s\n".formatted(name, ByteSizes.format(size))));
    text.append("\nservers:\n");
    config
        .codeParams()
        .everyServer()
        .forEach(index -> text.append(entry(index, config.servers().get(index))));
    text.append(
        "\n# Roles: read-only, read-write or admin. Only an admin can end a server's rebuild.\nclients:\n");
    config.clients().forEach((id, client) -> text.append(entry(id, client)));
    Folders.replace(folder.resolve(NAME), text.toString().getBytes(UTF_8));
  }

  /** Returns a server's entry as lines of {@code blocks.yaml}. */
  public static String entry(int index, BlockStoreConfig.ServerEntry server) {
    return "  - id: " + index + "\n"
        + (ClusterFile.toYaml(server.address())
                + YamlSetting.hexLine("tls-key", server.tls().toBytes())
                + YamlSetting.hexLine("agreement-key", server.agreementKey()))
            .indent(4);
  }

  /** Returns a role unchanged, after checking that block storage has it. */
  public static Caller.Role checkRole(Caller.Role role) {
    ConfigException.require(
        role != Caller.Role.BACKUP, "block storage has no role backup; use read-only");
    return role;
  }

  /** Returns a client's entry as lines of {@code blocks.yaml}. */
  public static String entry(ClientId id, BlockStoreConfig.ClientEntry client) {
    return "  - name: \"%s\"\n    role: %s\n    %s"
        .formatted(
            id.name(),
            EnumNames.of(client.role()),
            YamlSetting.hexLine("tls-key", client.tls().toBytes()));
  }
}
